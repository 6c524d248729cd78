#pragma once

#include <sqlite3.h>

#include <string>
#include <string_view>

#include "source/sqlite/snapshot.h"
#include "values/raw_value.h"

namespace pgsink {

// In a UTF-8 file, text is taken as it lies, which saves SQLite a copy to terminate it.
// It fills in `out`, since a copy of what was just written stalls the processor.
[[gnu::always_inline]] inline void read_value(sqlite3_value* value, bool file_is_utf8,
                                              RawValue& out) {
  const int type = sqlite3_value_type(value);
  out.integer = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : 0;
  out.real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : 0;
  if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
    const void* start =
        file_is_utf8 || type == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);
    const auto size = static_cast<size_t>(sqlite3_value_bytes(value));
    out.bytes = {size == 0 ? "" : static_cast<const char*>(start), size};
  } else {
    out.bytes = {};
  }
  static_assert(Storage{SQLITE_INTEGER} == Storage::Integer &&
                Storage{SQLITE_FLOAT} == Storage::Real && Storage{SQLITE_TEXT} == Storage::Text &&
                Storage{SQLITE_BLOB} == Storage::Blob);
  out.storage = type == SQLITE_NULL ? Storage::Null : static_cast<Storage>(type);
}

inline RawValue raw_value(sqlite3_value* value, bool file_is_utf8) {
  RawValue out;
  read_value(value, file_is_utf8, out);
  return out;
}

// A prepared query. It must not outlive its snapshot.
class Statement {
 public:
  // A kept query stays prepared for the next Statement with the same text.
  enum Reuse { kOnce, kKept };

  Statement(Snapshot& snapshot, std::string_view sql, Reuse reuse = kOnce);
  ~Statement();
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  // Parameters count from 1. The bytes are copied.
  Statement& bind(int parameter, const RawValue& value);
  Statement& bind(int parameter, int64_t value) {
    return bind(parameter, RawValue::of_integer(value));
  }

  // False after the last row.
  bool step() {
    const int code = sqlite3_step(handle_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) snapshot_.fail(code);
    return code == SQLITE_ROW;
  }

  // Keeps the bindings.
  void reset() { sqlite3_reset(handle_); }

  // Columns count from 0. The bytes last until the next step or reset.
  RawValue column(int index) const {
    return raw_value(sqlite3_column_value(handle_, index), snapshot_.is_utf8());
  }
  void read_column(int index, RawValue& out) const {
    read_value(sqlite3_column_value(handle_, index), snapshot_.is_utf8(), out);
  }
  std::string text(int index) const { return std::string(column(index).bytes); }

  sqlite3_stmt* handle() const { return handle_; }

 private:
  Snapshot& snapshot_;
  StatementCache::Entry kept_;
  sqlite3_stmt* handle_ = nullptr;
};

}  // namespace pgsink
