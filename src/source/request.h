#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sink/tally.h"

namespace pgsink {

// How hard a pass looks for changes.
enum class Depth {
  Recent,  // the selectors, with those that scan a table held to its newest rows
  Quick,   // the selectors
  Full,    // the source against the stored digests
  Sweep,   // the source against the target's real rows
};

enum class Reload { No, KeepingArchive, Overwriting };

struct PassRequest {
  Depth depth = Depth::Full;
  std::optional<std::vector<std::string>> tables;  // all of them if absent
  std::optional<bool> migrate;                     // overrides the server's option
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
  bool unfinished = false;  // another piece must follow
  std::chrono::microseconds elapsed{};

  int64_t total(int64_t Tally::*count) const {
    int64_t sum = 0;
    for (const TableResult& result : tables) sum += result.tally.*count;
    return sum;
  }
};

}  // namespace pgsink
