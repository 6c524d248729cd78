#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "source/postgres/lsn.h"

namespace pgsink::postgres {

// How far the target has come, and in whose WAL. It is stored as SourceState::position.
struct Position {
  std::string slot;
  std::string history;  // the source's timeline, as Timeline::text() spells it
  uint32_t publication = 0;
  Lsn applied = 0;      // every transaction that commits before this is in the target
  uint64_t writer = 0;  // the target's transaction that stored this
  Lsn before_writer = 0;
  // Between this and `applied`, the WAL holds nothing for the target.
  Lsn last_change = 0;
  uint32_t target_timeline = 0;  // on which the slot was made; 0 as release 1.0 stored it

  // Nothing for empty text.
  static std::optional<Position> parse(const std::string& text);
  std::string text() const;

  // What no rollback of `transaction` could take back.
  Lsn committed(uint64_t transaction) const {
    return transaction == writer ? before_writer : applied;
  }

  void advance(Lsn to, uint64_t transaction) {
    before_writer = committed(transaction);
    writer = transaction;
    applied = to;
  }

  // For a new timeline that leaves the old one at `lsn`.
  void rewind(Lsn lsn) {
    applied = std::min(applied, lsn);
    before_writer = std::min(before_writer, lsn);
  }
};

}  // namespace pgsink::postgres
