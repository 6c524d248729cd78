#pragma once

#include <string>
#include <string_view>

#include "rows/rows.h"
#include "sink/store.h"
#include "values/datum.h"
#include "values/type.h"

namespace pgsink {

// A column's real PostgreSQL type, and how values get there: convert() to form(), then, where
// needs_adapting(), adapt() on the main thread.
class ColumnType {
 public:
  explicit ColumnType(const PgsinkType& type);
  static ColumnType of(Oid oid, int32_t typmod = -1);
  // Throws PostgreSQL's error for text that names no type.
  static ColumnType parse(const std::string& name);

  Type form() const { return form_; }
  bool needs_adapting() const { return needs_adapting_; }
  // Applies the server's encoding, the type's input function, a typmod and a domain. NULL goes
  // through it too. Throws StoreError for a value that the type rejects.
  Datum adapt(Datum converted, bool is_null, Arena& arena) const;

  // What two values must share to be the same. For a value passed by value, it points at `value`.
  std::string_view bytes(const Datum& value) const {
    if (type_.length == -1) return varlena_payload(value);
    const char* start =
        type_.by_value ? reinterpret_cast<const char*>(&value) : datum_pointer(value);
    return {start, static_cast<size_t>(type_.length)};
  }
  // Two NULLs are the same too.
  bool same(RowView a, RowView b, size_t column) const {
    if (a.nulls[column] || b.nulls[column]) return a.nulls[column] == b.nulls[column];
    if (type_.by_value && type_.length == sizeof(Datum))
      return a.values[column] == b.values[column];
    return bytes(a.values[column]) == bytes(b.values[column]);
  }
  Datum copy(Datum value, Arena& arena) const;

  Oid oid() const { return type_.oid; }
  const PgsinkType& description() const { return type_; }
  std::string name() const;

 private:
  PgsinkType type_;
  Type form_;
  bool from_text_ = false;
  bool needs_adapting_ = false;
};

// The type beneath any domains. Unlike form(), it does not depend on the database's encoding.
inline Type base_type(const ColumnType& type) { return type_for_oid(type.description().base_oid); }

}  // namespace pgsink
