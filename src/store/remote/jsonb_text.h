#pragma once

#include <string>

#include "values/datum.h"

namespace pgsink::remote {

// The protocol carries jsonb only as text, which the server parses back to these very bytes.
void append_jsonb_text(std::string& out, Datum jsonb);

}  // namespace pgsink::remote
