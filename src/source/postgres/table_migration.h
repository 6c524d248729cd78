#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/table.h"
#include "sink/table_state.h"
#include "source/postgres/capture.h"
#include "source/source.h"

namespace pgsink::postgres {

// Nothing unless the target has the table, with a key and every planned column.
std::optional<TargetTable> open_copy(const Target& target, const TablePlan& plan);

// Carries the source's DDL over to a table's copy: renames and widens columns, and moves a dropped
// one out of the way of a new one with its name. Migration adds the new columns afterwards.
class TableMigration {
 public:
  // A change of the source, and the SQL that makes the target fit it.
  struct Step {
    std::string change;
    std::string sql;
  };

  // `fingerprint` is the one that this server has stored for the table. The plan gets the type of
  // any column that is wider already. For a reload no column may be narrower than planned.
  TableMigration(const Target& target, CapturedTable& captured, std::optional<int64_t> fingerprint,
                 bool is_reload);

  const CapturedTable& captured() const { return captured_; }
  const std::vector<Step>& steps() const { return steps_; }
  // The changes that pgsink cannot follow without losing something. The user must run their SQL.
  const std::vector<Step>& obstacles() const { return obstacles_; }

  // Whether the copy was as the last pass left it, and the config is as it was.
  bool was_intact() const { return was_intact_; }
  // Whether the stream can keep it exact after the steps, or it must be compared.
  bool stays_exact() const { return stays_exact_; }

  void apply() const;
  // Tells doctor of the steps and obstacles.
  void report(Findings& findings) const;
  // For a caller that will not apply(): gives the plan the names and types that the target has.
  void plan_present_columns();

 private:
  const ColumnPlan* earlier_plan_of(const ColumnPlan& column) const;
  bool is_shared() const;
  bool is_bound(const Relation::Column* present) const;
  bool holds_values(const Relation::Column& column) const;
  void note_dropped_columns();
  void bind_columns();
  void bind_by_name(size_t column);
  void plan_renames();
  void check_key();
  void check_type(size_t column, const Relation::Column& present);
  void block_table(std::string change);

  const Target& target_;
  CapturedTable& captured_;
  const bool is_reload_;
  std::optional<Relation> relation_;
  bool was_intact_ = false;
  bool stays_exact_ = false;
  bool is_table_blocked_ = false;
  std::map<size_t, const Relation::Column*> bound_;  // by the number of the planned column
  std::vector<const Relation::Column*> in_the_way_;
  std::vector<Step> steps_;
  std::vector<Step> obstacles_;
};

// The error that stops a capture until the steps' SQL has been run.
NeedsReload cannot_follow(const Server& server, const std::vector<TableMigration::Step>& steps,
                          bool may_migrate);

}  // namespace pgsink::postgres
