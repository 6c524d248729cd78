#pragma once

#include <optional>
#include <span>

#include "base/arena.h"
#include "values/datum.h"
#include "values/json.h"

namespace pgsink {

// The bytes that jsonb_in() builds for the document. Nothing if it is too large for jsonb.
std::optional<Datum> jsonb_datum(std::span<const JsonNode> nodes, Arena& arena);

}  // namespace pgsink
