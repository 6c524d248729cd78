#pragma once

#include <string>

#include "source/postgres/capture.h"
#include "source/postgres/wire.h"

// A row that the target will not take. There is no quarantine, so it stops the capture.
namespace pgsink::postgres {

// Whether the target has rejected what it was given, and has not merely run out of time or room.
bool is_refusal(const Error& error);

// `which` says what the target has rejected: "the row (id) = (7)".
Error refusal(const CapturedTable& captured, const std::string& which, const Error& cause);
std::string describe_row(const CapturedTable& captured, const Cells& cells);

}  // namespace pgsink::postgres
