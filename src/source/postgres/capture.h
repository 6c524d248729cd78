#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "source/postgres/reflect.h"

namespace pgsink::postgres {

// A source table, and what the config makes of it.
struct CapturedTable {
  // A source column that is replicated or filtered on. Rows of Cells are in this order.
  struct Read {
    Attribute attribute;
    bool spelled = false;  // a filter, an extra field or the row's hash needs its text
  };

  SourceRelation source;
  TablePlan plan;
  std::vector<Read> reads;

  // Rows are then told apart by pgsink_rowid, a hash of what they hold.
  bool is_keyless() const { return source.key.empty(); }
  size_t cell_of(const std::string& source_column) const;
};

// The config, resolved against the source as it is now.
struct Capture {
  std::vector<CapturedTable> tables;  // in the order of their target names
  Findings findings;

  Plan plan() const;
};

Capture plan_capture(Connection& source, const Settings& settings, const std::string& publication);

}  // namespace pgsink::postgres
