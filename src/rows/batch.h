#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rows/rows.h"
#include "values/convert.h"

namespace pgsink {

// Two cache lines, since a processor fetches them in pairs.
inline constexpr size_t kCacheLine = 128;

enum class Presence : uint8_t { Selected, FilteredOut, Gone };

// What is known of one row of a batch. The text lives in the batch's arena.
struct RowFacts {
  std::string_view key;
  int64_t rowid = 0;
  Presence presence = Presence::Selected;
  bool odd_key = false;
  bool known_absent = false;  // from the target, so it need not be looked up
  bool likely_new = false;

  // Set when the batch is applied: the target or the quarantine was written.
  bool disturbed = false;

  Outcome outcome = Outcome::Clean;
  bool key_refused = false;
  std::string_view problem;
  std::string_view row_data;  // for the quarantine; empty where the row was not described
  std::string_view hex_columns;

  // The first refusal stands, and outranks any repair.
  void note(Outcome new_outcome, std::string_view what, Arena& arena) {
    if (new_outcome <= outcome) return;
    outcome = new_outcome;
    problem = copy_to_arena(what, arena);
  }

  void refuse_collision(Arena& arena) {
    note(Outcome::Refused, "its key converts to the same value as another row's", arena);
    key_refused = true;
  }
};

// Converted rows on their way from a reader to the target. Two threads work on neighbouring ones.
struct alignas(kCacheLine) Batch {
  explicit Batch(std::vector<uint32_t> types) : rows(std::move(types)) {}

  void clear() {
    rows.clear();
    facts.clear();
    unparsed.clear();
  }

  size_t bytes() const {
    return rows.arena.used() + facts.size() * (sizeof(RowFacts) + rows.width() * sizeof(Datum));
  }

  // Work that either thread can do falls to the one that would otherwise wait.
  bool compresses = false;  // else that is left to whoever inserts the rows
  bool leaves_json = false;
  const std::vector<size_t>* compressed_columns = nullptr;  // set once a row may be compressed
  std::vector<std::pair<uint32_t, uint32_t>> unparsed;  // the rows and columns of JSON left as text
  bool are_neighbours = false;                          // in the source
  Rows rows;
  std::vector<RowFacts> facts;
};

}  // namespace pgsink
