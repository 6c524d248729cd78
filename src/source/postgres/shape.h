#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "source/postgres/capture.h"

namespace pgsink::postgres {

// What a table's definition was at the last pass. The stream says nothing of most DDL, so its
// effects are found by comparing shapes.
struct Shape {
  struct Column {
    std::string name;
    int32_t number;
    uint32_t type;
    int32_t typmod;
    std::string definition;
    std::string version;
  };

  static Shape of(const CapturedTable& table);
  static Shape parse(std::string_view stored);
  std::string stored() const;

  std::string name;
  uint32_t oid = 0;
  int32_t last_number = 0;
  std::string key;
  std::string membership;
  std::string storage;
  std::string partitions;
  std::vector<Column> columns;  // those that are read
};

struct Evolution {
  enum class Kind {
    InStep,   // the stream tells all; any new columns began as NULL
    Unheard,  // rows may have changed without a message, so the table must be compared
    Broken,   // the user must decide
  };

  Kind kind = Kind::InStep;
  std::string reason;  // Broken
};

Evolution evolution(const Shape& before, const SourceRelation& now);

// Whether the plan still holds for the table, which has gained no column either.
bool is_unaltered(const CapturedTable& planned, const SourceRelation& now);

}  // namespace pgsink::postgres
