#pragma once

#include <sqlite3.h>

#include <string>
#include <string_view>

#include "sqlite/snapshot.h"
#include "values/raw_value.h"

namespace pgsink {

// In a UTF-8 file, text is taken as it lies, which saves SQLite a copy to terminate it.
inline RawValue raw_value(sqlite3_value* value, bool file_is_utf8) {
  const auto bytes = [value](const void* start) {
    const auto size = static_cast<size_t>(sqlite3_value_bytes(value));

    return std::string_view(size == 0 ? "" : static_cast<const char*>(start), size);
  };
  switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
      return RawValue::of_integer(sqlite3_value_int64(value));
    case SQLITE_FLOAT:
      return RawValue::of_real(sqlite3_value_double(value));
    case SQLITE_TEXT:
      return RawValue::of_text(
          bytes(file_is_utf8 ? sqlite3_value_blob(value) : sqlite3_value_text(value)));
    case SQLITE_BLOB:
      return RawValue::of_blob(bytes(sqlite3_value_blob(value)));
    default:
      return {};
  }
}

// A prepared query. It must not outlive its snapshot.
class Statement {
 public:
  Statement(Snapshot& snapshot, std::string_view sql);
  ~Statement() { sqlite3_finalize(handle_); }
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
  std::string text(int index) const { return std::string(column(index).bytes); }

  sqlite3_stmt* handle() const { return handle_; }

 private:
  Snapshot& snapshot_;
  sqlite3_stmt* handle_ = nullptr;
};

}  // namespace pgsink
