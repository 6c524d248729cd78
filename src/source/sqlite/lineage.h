#pragma once

#include <string>

#include "plan/plan.h"
#include "source/sqlite/snapshot.h"

// A SQLite file has no identity, so its AUTOINCREMENT tables stand in for one.
namespace pgsink {

// What a pass leaves for the next: the sequence, and hashes of the newest rows' immutable columns.
struct Lineage {
  int64_t sequence = 0;
  std::string anchors;
};

enum class Descent {
  Same,
  Unknown,  // no anchor row is left
  Replaced,
};

Lineage read_lineage(Snapshot& snapshot, const TablePlan& plan);

// Whether the table in the snapshot, whose lineage is `now`, grew out of the one that left `then`.
Descent trace_descent(Snapshot& snapshot, const TablePlan& plan, const Lineage& then,
                      const Lineage& now);

}  // namespace pgsink
