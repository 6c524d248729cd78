#pragma once

#include <string>

#include "base/bytes.h"
#include "base/hash.h"
#include "sink/table.h"

namespace pgsink {

// What tells a key of the target from others. `key_value(n)` gives its nth part.
template <typename KeyValue>
void write_key_image(const TargetTable& table, KeyValue key_value, std::string& image) {
  image.clear();
  for (size_t part = 0; part < table.plan().key.size(); ++part) {
    const Datum value = key_value(part);
    append_sized(image, table.type(table.plan().key[part]).bytes(value));
  }
}

template <typename KeyValue>
uint64_t key_hash(const TargetTable& table, KeyValue key_value) {
  std::string image;
  write_key_image(table, key_value, image);
  return hash_bytes(image);
}

// The same, of a row that has all of the plan's columns.
inline uint64_t row_key_hash(const TargetTable& table, RowView row) {
  return key_hash(table, [&](size_t part) { return row.values[table.plan().key[part]]; });
}

}  // namespace pgsink
