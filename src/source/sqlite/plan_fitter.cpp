#include "source/sqlite/plan_fitter.h"

#include <algorithm>

#include "plan/mistakes.h"
#include "sink/migration.h"
#include "sink/schema_lock.h"
#include "source/sqlite/rowid_matcher.h"
#include "source/sqlite/table_fitter.h"

namespace pgsink {
namespace {

// From then on every table is read whole, so that a load of many does not start again for each.
constexpr int kRestartsForSingleTables = 3;
constexpr int kMostRestarts = 8;

bool changes_target(const TablePlan* table) {
  return !table->new_choices.empty() || table->is_rekeyed ||
         std::ranges::any_of(table->columns, &ColumnPlan::is_retyped);
}

}  // namespace

Findings PlanFitter::fit(const Target& target, const PassRequest& request, bool may_alter) {
  Plan& plan = file_.reset_plan();
  const Choices choices(target);
  const Fitting fitting{file_.snapshot(), file_.schema(), target,
                        choices,          may_alter,      request.dry_run};
  Findings findings;
  for (const TablePlan* selected : select_tables(plan, request.tables)) {
    TablePlan& table = plan.tables[static_cast<size_t>(selected - plan.tables.data())];
    const bool reads_all = restarts_ >= kRestartsForSingleTables || outgrown_.contains(table.name);
    std::ranges::move(TableFitter(fitting, table, reads_all).fit(), std::back_inserter(findings));
  }
  file_.snapshot().require_intact();
  plan.findings.insert(plan.findings.end(), findings.begin(), findings.end());
  return findings;
}

void PlanFitter::look(const Target& target) {
  if (target.settings().kind == Kind::Sqlite) fit(target, {}, true);
}

void PlanFitter::prepare(const Target& target, const PassRequest& request,
                         const TableStates& states) {
  if (target.settings().kind != Kind::Sqlite) return;
  if (restarts_ > 0) file_.protect();
  const bool may_migrate = !request.dry_run && request.migrate.value_or(target.settings().migrate);
  const auto tables = [&] { return select_tables(file_.plan(), request.tables); };
  const auto is_new = [&](const TablePlan* table) { return !states.contains(table->name); };
  // Another instance may be deciding on the same tables. Locking first saves fitting them twice.
  const auto is_undecided = [&](const TablePlan* table) {
    return is_new(table) && !has_been_filled(target, table->name);
  };
  const bool locks_first =
      !request.dry_run && (restarts_ > 0 || std::ranges::any_of(tables(), is_undecided));
  if (locks_first) lock_schema(target.settings());
  warnings_ = fit(target, request, may_migrate);
  if (request.dry_run) return warnings_.clear();
  if (!locks_first && std::ranges::any_of(tables(), changes_target)) {
    lock_schema(target.settings());
    warnings_ = fit(target, request, may_migrate);
  }
  std::set<std::string_view> with_news;
  for (const TablePlan* table : tables()) {
    if (is_new(table) || changes_target(table)) with_news.insert(table->name);
  }
  std::erase_if(warnings_, [&](const Finding& finding) {
    return finding.severity != Severity::Warning || !with_news.contains(finding.table);
  });
  if (std::ranges::any_of(tables(), changes_target))
    claim_and_migrate(target, tables(), may_migrate);
  for (TablePlan& table : file_.plan().tables) table.new_choices.clear();
  for (const TablePlan* table : tables()) match_rowids(file_.snapshot(), target, *table);
}

bool PlanFitter::note(const PlanOutgrown& outgrown) {
  outgrown_.insert(outgrown.table);
  return ++restarts_ <= kMostRestarts;
}

void PlanFitter::pass_succeeded() {
  outgrown_.clear();
  restarts_ = 0;
  for (const Finding& warning : std::exchange(warnings_, {})) store().warn(as_warning(warning));
}

}  // namespace pgsink
