#pragma once

#include <string>

#include "base/bytes.h"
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

}  // namespace pgsink
