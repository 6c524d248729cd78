#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "source/postgres/lsn.h"
#include "source/postgres/wire.h"

// Version 1 of the logical replication protocol, in which transactions arrive whole.
namespace pgsink::postgres {

// A table's columns at the time of the changes that follow.
struct Layout {
  struct Column {
    std::string name;
    uint32_t type = 0;
    int32_t typmod = -1;
    bool identifies = false;
  };

  std::string name;  // "schema.table"
  std::vector<Column> columns;
};

// One object takes message after message, so that parsing allocates nothing.
struct Message {
  enum class Kind : char {
    Begin = 'B',
    Commit = 'C',
    Relation = 'R',
    Insert = 'I',
    Update = 'U',
    Delete = 'D',
    Truncate = 'T',
    Type = 'Y',
    Origin = 'O',
  };

  // The cells point into `bytes`.
  void parse(std::string_view bytes);

  bool is_row_change() const {
    return kind == Kind::Insert || kind == Kind::Update || kind == Kind::Delete;
  }

  Kind kind = Kind::Origin;
  Lsn lsn = 0;       // where the commit record starts for Begin, and where it ends for Commit
  uint32_t xid = 0;  // from Begin on
  uint32_t table = 0;
  Layout layout;
  Cells before;  // the old key, or whole row; empty for an update that keeps its key
  Cells after;
  std::vector<uint32_t> truncated;
};

}  // namespace pgsink::postgres
