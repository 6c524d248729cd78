#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "source/postgres/lsn.h"

namespace pgsink::postgres {

// How far the target has come, and in whose WAL. It is stored as SourceState::position.
struct Position {
  std::string slot;
  std::string history;  // the source's system identifier and timeline
  uint32_t publication = 0;
  Lsn applied = 0;      // every transaction that commits before this is in the target
  uint64_t writer = 0;  // the target's transaction that stored this
  Lsn before_writer = 0;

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
};

}  // namespace pgsink::postgres
