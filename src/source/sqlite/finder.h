#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "rows/locator.h"

namespace pgsink {

// Tells a pass which rows of one table to read. The pass calls the methods in this order.
class Finder {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  virtual ~Finder() = default;

  // Some of the rows that have changed, are new or are gone. Empty once all have been given.
  virtual std::vector<Locator> next_rows() = 0;
  // Whether so much has changed that comparing the whole table is cheaper.
  virtual bool gave_up() const { return false; }

  // The rows from this rowid on are all new, and are best read in one scan.
  virtual std::optional<int64_t> first_new_rowid() const = 0;
  // That scan calls this before each row, on its own thread. It returns false to end the scan,
  // which it does only after the deadline.
  virtual bool before_new_row(Deadline /*deadline*/) { return true; }
  // The main thread calls this now and then during the scan.
  virtual void save_progress() {}

  // Stores what the next pass needs. Returns the last rowid that was read if the scan was ended.
  virtual std::optional<int64_t> finish() { return std::nullopt; }
};

}  // namespace pgsink
