#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "plan/plan.h"
#include "sink/relation.h"

// A migration can alter a table of pgsink's in two ways: widen a type, or make the rowid the key.
namespace pgsink {

// Until its instance's next pass, a row of a rekeyed table has a rowid below this one.
inline constexpr int64_t kFirstRealRowid = std::numeric_limits<int64_t>::min() / 2;

// Why PostgreSQL would refuse the change, as a clause; empty if nothing is in the way.
std::string obstacle_to_widening(const Relation& relation, const Relation::Column& column, Type to);
std::string obstacle_to_rekeying(const Relation& relation);

// The statement keeps each value's meaning. `format` says how to read numbers that become times.
std::string widening_sql(const Relation& relation, const Relation::Column& column, Type to,
                         TimeFormat format);

// Several statements. The old key keeps an index.
std::string rekeying_sql(const Relation& relation, const TablePlan& table);

}  // namespace pgsink
