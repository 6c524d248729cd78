#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "values/datum.h"

namespace pgsink::remote {

// Turns the Datums of one base type into PostgreSQL's binary format, and back. Where pgsink has no
// form of its own for a type, its Datum in this store is a varlena that holds the binary format.
class WireType {
 public:
  explicit WireType(uint32_t base_oid);

  // As PgsinkType has them.
  int16_t length() const { return length_; }
  bool is_by_value() const { return form_ == Form::Number; }

  void append(std::string& out, Datum value) const;
  // With its length first, as in an array or a row of COPY.
  void append_field(std::string& out, Datum value, bool is_null) const;
  Datum read(std::string_view bytes, Arena& arena) const;

 private:
  enum class Form : uint8_t { Number, Uuid, Numeric, Jsonb, Bytes };

  Form form_ = Form::Bytes;
  int16_t length_ = -1;
  bool is_unsigned_;
};

}  // namespace pgsink::remote
