#pragma once

#include <memory>

#include "sink/table.h"
#include "sink/table_state.h"
#include "source/sqlite/finder.h"
#include "source/sqlite/source_rows.h"

namespace pgsink {

// Looks for changes where the table's class says that its application makes them. It serves a quick
// pass when the WAL has a gap, and does not see a write that moves no cursor, or a delete.
class ClassFinder : public Finder {
 public:
  // Returns null where the class cannot tell, and the table's pages must be compared. `parent` is
  // the finder of a follow_parent table's parent, if it has one.
  static std::unique_ptr<ClassFinder> create(Snapshot& snapshot, const TargetTable& table,
                                             const TableState& state,
                                             std::chrono::microseconds overlap,
                                             const ClassFinder* parent);

  std::vector<Locator> next_rows() override;
  std::optional<int64_t> first_new_rowid() const override { return first_new_rowid_; }

 private:
  ClassFinder(const TablePlan& plan, std::vector<std::string> keys,
              std::optional<int64_t> first_new_rowid)
      : plan_(plan), keys_(std::move(keys)), first_new_rowid_(first_new_rowid) {}

  const TablePlan& plan_;
  std::vector<std::string> keys_;
  std::optional<int64_t> first_new_rowid_;
  bool gave_keys_ = false;
};

}  // namespace pgsink
