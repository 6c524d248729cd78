#include "store/remote/wire_type.h"

#include "base/error.h"
#include "store/remote/big_endian.h"
#include "store/remote/numeric.h"
#include "values/jsonb.h"
#include "values/number.h"
#include "values/type.h"

namespace pgsink::remote {
namespace {

constexpr uint32_t kOid = 26;
constexpr char kJsonbVersion = 1;
constexpr size_t kLengthBytes = sizeof(int32_t);

// Zero for a type that is not passed by value.
int16_t size_of_number(uint32_t oid) {
  switch (type_for_oid(oid)) {
    case Type::Bool:
      return 1;
    case Type::Int2:
      return 2;
    case Type::Int4:
    case Type::Float4:
    case Type::Date:
      return 4;
    case Type::Int8:
    case Type::Float8:
    case Type::Timestamp:
    case Type::TimestampTz:
      return 8;
    default:
      return oid == kOid ? 4 : 0;
  }
}

// A document that is too deep or large for pgsink gets a value that equals no converted one.
Datum read_jsonb(std::string_view text, Arena& arena) {
  const JsonDocument document(text);
  const std::optional<Datum> jsonb = document.status() == JsonDocument::Status::Parsed
                                         ? jsonb_datum(document.nodes(), arena)
                                         : std::nullopt;
  return jsonb ? *jsonb : varlena_datum(std::string(sizeof(uint32_t), '\0'), arena);
}

}  // namespace

WireType::WireType(uint32_t base_oid) : is_unsigned_(base_oid == kOid) {
  const Type type = type_for_oid(base_oid);
  if (const int16_t size = size_of_number(base_oid); size > 0) {
    form_ = Form::Number;
    length_ = size;
  } else if (type == Type::Uuid) {
    form_ = Form::Uuid;
    length_ = kUuidBytes;
  } else if (type == Type::Numeric || type == Type::Jsonb) {
    form_ = type == Type::Numeric ? Form::Numeric : Form::Jsonb;
  }
}

void WireType::append(std::string& out, Datum value) const {
  if (form_ == Form::Number) {
    append_big_endian(out, value, static_cast<size_t>(length_));
  } else if (form_ == Form::Bytes) {
    out += varlena_payload(value);
  } else if (form_ == Form::Uuid) {
    out.append(datum_pointer(value), kUuidBytes);
  } else if (form_ == Form::Numeric) {
    append_wire_numeric(out, StoredNumeric::read(varlena_payload(value)));
  } else {
    // The protocol carries jsonb only as text, which the server parses back to these very bytes.
    JsonbValue::root(value).print(out += kJsonbVersion);
  }
}

void WireType::append_field(std::string& out, Datum value, bool is_null) const {
  const size_t start = out.size();
  out.append("\xff\xff\xff\xff", kLengthBytes);  // -1, for NULL
  if (is_null) return;
  append(out, value);
  put_big_endian(&out[start], out.size() - start - kLengthBytes, kLengthBytes);
}

Datum WireType::read(std::string_view bytes, Arena& arena) const {
  if (form_ == Form::Bytes) return varlena_datum(bytes, arena);
  if (length_ > 0 ? std::ssize(bytes) != length_ : bytes.empty()) {
    throw Error(sqlstate::kDataCorrupted, "PostgreSQL has sent a value of a wrong size");
  }
  if (form_ == Form::Number) {
    const auto number = static_cast<Datum>(from_big_endian(bytes));
    return is_unsigned_ ? static_cast<uint32_t>(number) : number;
  }
  if (form_ == Form::Uuid) return varlena_datum(bytes, arena) + kVarlenaHeader;
  if (form_ == Form::Jsonb) return read_jsonb(bytes.substr(1), arena);
  std::string text;
  numeric_from_wire(bytes).print(text);
  return numeric_datum(text, arena).value();
}

}  // namespace pgsink::remote
