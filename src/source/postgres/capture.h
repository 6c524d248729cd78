#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "sink/table_state.h"
#include "source/postgres/reflect.h"

namespace pgsink::postgres {

// A source table, and what the config makes of it.
struct CapturedTable {
  // A source column that is replicated or filtered on. Rows of Cells are in this order.
  struct Read {
    Attribute attribute;
    bool needs_text = false;  // for a filter, an extra field or the row's hash
  };

  SourceRelation source;
  TablePlan plan;
  std::vector<Read> reads;
  std::vector<std::string> exclusions;  // the names in exclude_columns
  bool has_stored_definition = false;
  std::shared_ptr<const CapturedTable> stored;  // planned from that, if the source differs from it

  const CapturedTable& as_stored() const { return stored ? *stored : *this; }
  // Rows are then told apart by pgsink_rowid, a hash of what they hold.
  bool is_keyless() const { return source.key.empty(); }
  bool excludes(std::string_view name) const;
  // Whether it is, or was until it was dropped, a column that is not copied.
  bool excludes(const Attribute& column) const;
  // The column's position in `reads`, or reads.size() if it is not read.
  size_t cell_of(const std::string& source_column) const;
};

const CapturedTable* find_by_oid(const std::vector<CapturedTable>& tables, uint32_t oid);

// The config, resolved against the source as it is now.
struct Capture {
  std::vector<CapturedTable> tables;  // in the order of their target names
  // Those that were dropped, renamed or left out, while changes to them may still be in the stream.
  std::vector<CapturedTable> departed;
  // Published tables that have lost their replica identity, and so refuse the source's updates.
  std::vector<SourceRelation> without_identity;
  Findings findings;
  Findings warnings;  // those of the findings that a pass reports too

  Plan plan() const;
};

// The stream has shown that a column once had this name: table OID and column number, to name.
using EarlierNames = std::map<std::pair<uint32_t, int32_t>, std::string>;

// What is known of the source from earlier passes.
struct CaptureMemory {
  const TableStates& states;
  Lsn applied = 0;          // zero unless the stream goes on from there
  std::optional<Lsn> fork;  // where a failover has just cut the source's history off
  EarlierNames earlier_names;
};

Capture plan_capture(Connection& source, const Settings& settings, const std::string& publication,
                     const CaptureMemory& memory);

}  // namespace pgsink::postgres
