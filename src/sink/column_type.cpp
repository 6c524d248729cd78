#include "sink/column_type.h"

namespace pgsink {

ColumnType::ColumnType(const PgsinkType& type) : type_(type), form_(type_for_oid(type.base_oid)) {
  const bool utf8 = store().session().utf8;
  if (form_ == Type::Jsonb && !utf8) form_ = Type::JsonText;
  from_text_ = type_oid(form_) == type_oid(Type::Text);
  const bool built_whole = !from_text_ || (form_ == Type::Text && utf8);
  needs_adapting_ = !built_whole || type.oid != type.base_oid || type.base_typmod >= 0;
}

ColumnType ColumnType::of(Oid oid, int32_t typmod) {
  return ColumnType(store().describe_type(oid, typmod));
}

ColumnType ColumnType::parse(const std::string& name) {
  return ColumnType(store().parse_type(name));
}

Datum ColumnType::adapt(Datum converted, bool is_null, Arena& arena) const {
  converted = store().adapt(type_, from_text_, converted, is_null);
  return is_null ? 0 : copy(converted, arena);
}

Datum ColumnType::copy(Datum value, Arena& arena) const {
  if (type_.by_value) return value;
  const std::string_view image = bytes(value);
  if (type_.length == -1) return varlena_datum(image, arena);
  char* kept = arena.allocate(image.size());
  image.copy(kept, image.size());
  return pointer_datum(kept);
}

std::string ColumnType::name() const { return store().type_name(type_); }

}  // namespace pgsink
