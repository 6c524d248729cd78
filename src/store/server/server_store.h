#pragma once

#include "sink/store.h"

namespace pgsink {

// The store of the backend that the extension runs in.
Store& server_store();

}  // namespace pgsink
