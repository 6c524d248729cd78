#pragma once

#include <optional>
#include <vector>

#include "plan/plan.h"
#include "rows/batch.h"
#include "sink/quarantine_log.h"
#include "sink/tally.h"

namespace pgsink {

enum class Write : uint8_t { None, Insert, Update, Delete };

// How often a pass has met the rows of a batch.
enum class Round : uint8_t {
  First,
  Again,  // The rows have been counted, and checked for collisions.
  Last,   // The same, and those that the target still rejects go to the quarantine.
};

// How the target stands to one source row, and what is to be done about it.
struct Verdict {
  bool exists = false;
  bool marked = false;
  std::vector<size_t> differing;  // columns
  Write write = Write::None;
  Retry rejection = Retry::Never;  // another value if the target has rejected the row
  bool is_held_back = false;  // The quarantine shows that the target has rejected this very write.

  // Sets `write`, and adds the column `deleted_at` to those that differ if the mark is wrong.
  void decide(const RowFacts& facts, Deletes deletes, std::optional<size_t> deleted_at);
  // Once decided.
  void count(const RowFacts& facts, Deletes deletes, Tally& tally) const;

 private:
  bool is_wrongly_marked(const RowFacts& facts, Deletes deletes) const;
};

}  // namespace pgsink
