#pragma once

#include <memory>

#include "plan/source_schema.h"
#include "source/sqlite/snapshot.h"

namespace pgsink {

// The file's tables and views. While their definitions stay the same, so does the pointer.
// For the main thread only.
std::shared_ptr<const SourceSchema> reflect(Snapshot& snapshot);

}  // namespace pgsink
