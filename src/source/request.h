#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sink/tally.h"
#include "values/time.h"

namespace pgsink {

// How hard a pass looks for changes.
enum class Depth {
  Recent,  // a follower's wake-up: only the tables that have changed in the source
  Quick,   // as Full, but table classes stand in where the WAL has a gap
  Full,    // every change in the source, and whether each target table is still as it was left
  Sweep,   // every row of the source against the target's real rows
};

enum class Reload { No, KeepingArchive, Overwriting };

struct PassRequest {
  Depth depth = Depth::Full;
  std::optional<std::vector<std::string>> tables;  // all of them if absent
  std::optional<std::string> instance;  // of a server with many files; all of them if absent
  std::optional<bool> migrate;          // overrides the server's option
  Reload reload = Reload::No;
  bool dry_run = false;  // counts the differences, and writes nothing
  // A follower's first load stops after this long, so that what it has can be committed.
  std::optional<std::chrono::milliseconds> piece;
};

struct TableResult {
  std::string table;
  Tally tally;
};

struct PassResult {
  std::vector<TableResult> tables;
  bool unfinished = false;   // another piece must follow
  bool has_backlog = false;  // of expired rows, for which a follower makes another pass at once
  std::chrono::microseconds elapsed{};
  // Set by a source that has seen less than everything up to the start of the pass: the moment up
  // to which the target is known to be current, or 0 if the pass has learnt nothing new about that.
  std::optional<Instant> current_at;
  std::string waiting_for;  // why the pass could do nothing yet, as a sentence for the status

  int64_t total(int64_t Tally::*count) const {
    int64_t sum = 0;
    for (const TableResult& result : tables) sum += result.tally.*count;
    return sum;
  }
};

}  // namespace pgsink
