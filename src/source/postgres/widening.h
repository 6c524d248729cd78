#pragma once

#include "sink/column_type.h"

// Which changes of a column's type lose nothing. A domain counts as its base type.
namespace pgsink::postgres {

// Whether a column of type `wide` stores every value of `narrow` as the same value.
bool holds(const ColumnType& wide, const ColumnType& narrow);

// The same, or a cast from `narrow` to `wide` keeps all that a value means, as one to text does.
bool widens_to(const ColumnType& narrow, const ColumnType& wide);

}  // namespace pgsink::postgres
