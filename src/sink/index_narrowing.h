#pragma once

#include <span>

#include "sink/table.h"

// Keeps the indexes that pgsink has added from rejecting a row with a long value.
namespace pgsink {

// Replaces each of pgsink's indexes that would reject one of these rows with a narrower one.
void narrow_indexes_for(const TargetTable& table, const Rows& rows,
                        std::span<const uint32_t> picks);
// Makes narrow_indexes_for() read the catalogs again. A remote store does not learn of other
// sessions' DDL.
void forget_own_indexes();

}  // namespace pgsink
