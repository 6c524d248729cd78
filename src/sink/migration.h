#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "sink/target.h"

namespace pgsink {

// The tables that a call works on. The Plan owns them.
using TablePlans = std::vector<const TablePlan*>;

// The named tables of a plan, by source or target name; all of them without names.
// One that this version of Apiary lacks is skipped.
TablePlans select_tables(const Plan& plan, const std::optional<std::vector<std::string>>& names);

// By its source or target name.
bool is_called(const TablePlan& table, const std::string& name);

struct MigrationStep {
  enum class Action { Create, AddColumn, Widen, Rekey, Blocked, Unwanted };

  const TablePlan* table;
  Action action;
  std::string detail;  // the DDL, or what is in the way
  std::string column;  // Unwanted
};

std::string_view action_name(MigrationStep::Action action);

// What separates the target from the plan. It adds, widens where the plan says so, and never
// drops.
class Migration {
 public:
  Migration(const Target& target, const TablePlans& tables);

  const std::vector<MigrationStep>& steps() const { return steps_; }
  bool has(MigrationStep::Action action) const;
  bool is_due() const;

  // Throws if a step is blocked, or if one is due and `may_apply` is false.
  void require_possible(bool may_apply) const;
  void apply() const;

  // For each table, as it was found; nothing where it does not exist.
  std::vector<std::optional<Relation>> relations;

 private:
  void compare(const TablePlan& table, const Relation& relation);

  const Target& target_;
  std::vector<MigrationStep> steps_;
};

// Stores the plan's choices, and makes the tables ready for a pass, or throws: they are this
// server's to write, and have every planned column. It may wait for locks, or throw SchemaBusy.
void claim_and_migrate(const Target& target, const TablePlans& tables, bool may_migrate);

}  // namespace pgsink
