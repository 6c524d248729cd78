#pragma once

#include <string>
#include <vector>

#include "sink/table.h"

namespace pgsink {

// A query that tells, without writing, which rows one constraint would reject. It reads them from
// pgsink_rows, where c0 is a row's number, c1 says whether it is new, and the plan's columns
// follow. $1 is the instance. It returns c0.
struct Probe {
  enum class Kind {
    Values,    // NOT NULL, CHECK, or a foreign key from this table
    Conflict,  // a unique or exclusion index; it also returns whether the row in the way is this
               // instance's, and that row's key
    Delete,    // a foreign key to this table
  };

  Kind kind;
  std::string sql;
  Error error;  // as PostgreSQL would raise it
  // False where a trigger, a rule or a column that is not replicated has a say.
  bool is_certain;
  bool links_rows = false;  // The outcome for one row depends on which others are written with it.
};

// In the order in which PostgreSQL checks. A constraint that cannot be probed is left out.
std::vector<Probe> probes_of(const TargetTable& table);

}  // namespace pgsink
