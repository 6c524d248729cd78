#pragma once

#include <functional>

#include "sink/applier.h"

namespace pgsink {

// Reads every row that waits for a retry from the source again, and passes on the batches.
using ReadWaiting = std::function<void(const std::function<void(Batch&)>&)>;

enum class Swapped { Nothing, Some, Failed };

// Writes updates that wait for each other's unique values, as when two rows swap them. All such
// rows first let go of their old values, and then take the new ones, in one subtransaction. Unless
// there are such rows, it only reads.
Swapped swap_unique_values(Applier& applier, const ReadWaiting& read);

}  // namespace pgsink
