#pragma once

#include <string>
#include <string_view>

#include "values/stored_numeric.h"

// The binary form of type numeric on the wire.
namespace pgsink::remote {

StoredNumeric numeric_from_wire(std::string_view bytes);
void append_wire_numeric(std::string& out, const StoredNumeric& number);

}  // namespace pgsink::remote
