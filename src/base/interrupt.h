#pragma once

#include "base/error.h"

namespace pgsink {

// The shim installs the probe at load. It only reads flags, so any thread may call it.
void set_interrupt_probe(bool (*probe)());

// Whether the statement was cancelled or the process was told to exit.
bool interrupt_pending();

// Unwinds the core. The shim then lets PostgreSQL raise the real cause.
Error interrupted_error();

}  // namespace pgsink
