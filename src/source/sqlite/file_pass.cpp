#include "source/sqlite/file_pass.h"

#include <algorithm>

#include "plan/names.h"
#include "source/sqlite/replacement.h"

namespace pgsink {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kRowsOfALongRead = 5000;
// Reading so many pages in a row costs about as much as fetching one row's page by itself.
constexpr int64_t kPagesWorthARow = 8;
// Only a table's first piece is loaded the fastest way, so a piece ends between tables if it can.
constexpr std::chrono::milliseconds kShortestPartOfTable(600);

// A table that once marked its deletes still has the column, and a row that returns must lose its
// mark.
const TablePlan& with_old_marks(const TablePlan& plan, const Relation& relation,
                                const Settings& settings, std::deque<TablePlan>& storage) {
  const std::string name = deleted_at_column(settings);
  const Relation::Column* column = plan.deletes == Deletes::Mark ? nullptr : relation.column(name);
  if (column == nullptr || column->type.form() != Type::TimestampTz ||
      std::ranges::count(plan.columns, name, &ColumnPlan::name) > 0) {
    return plan;
  }
  TablePlan& widened = storage.emplace_back(plan);
  widened.columns.push_back(
      {name, std::string(type_name(Type::TimestampTz)), ColumnPlan::Origin::DeletedAt});
  return widened;
}

Tally count_absent_table(Snapshot& snapshot, const TablePlan& plan) {
  SourceRows rows(snapshot, plan, SourceRows::By::Range);
  rows.seek({});
  int64_t selected = 0;
  while (rows.next()) selected += rows.selected ? 1 : 0;
  snapshot.require_intact();
  return {.source_rows = selected, .missing = selected};
}

// Nothing for a table that need not be swept.
std::optional<int64_t> rows_to_sweep(const TablePass& pass) {
  if (!pass.must_sweep() && !pass.state().loading) return std::nullopt;
  return pass.estimated_rows().value_or(kRowsOfALongRead);
}

}  // namespace

FilePass::FilePass(const Target& target, const PassRequest& request, SourceFile& file,
                   RecordStore& records, TargetMemory& memory, RejectedRows& rejected,
                   BackgroundComparison* background)
    : target_(target),
      request_(request),
      file_(file),
      records_(records),
      memory_(memory),
      rejected_(rejected),
      background_(background),
      context_{target, request, file.snapshot(), index_builds_} {}

PassResult FilePass::run(bool only_changed, std::string& position) {
  const TablePlans selected = select_tables(file_.plan(), request_.tables);
  const std::set<std::string> to_retry =
      request_.dry_run ? std::set<std::string>() : rejected_.tables_to_retry(target_);
  if (only_changed) {
    find_written_pages(selected);
    const TablePlans changed = tables_with_work(selected, to_retry);
    open_tables(changed, true);
    expect_changes();
    // While the WAL has no gap, it is the same file.
    check_descent(with_gap_.empty() ? changed : select_tables(file_.plan(), {}));
  } else {
    open_tables(selected, false);
    store().await_sent();
    prepare_long_read();
    if (!request_.dry_run) check_descent(select_tables(file_.plan(), {}));
    find_written_pages(selected);
    expect_changes();
  }
  run_tables();

  std::vector<RetryTable> retries;
  for (TablePass* pass : finished_) retries.push_back(pass->for_retries());
  if (!request_.dry_run) rejected_.retry(target_, retries);
  file_.snapshot().require_intact();
  if (!request_.dry_run) store_state(selected, position);
  for (const TablePass& pass : passes_) result_.tables.push_back({pass.plan().name, pass.tally()});
  std::ranges::sort(result_.tables, {}, &TableResult::table);
  return std::move(result_);
}

bool FilePass::has_all_marks(const std::string& table) const {
  return marks_are_complete_ || !with_gap_.contains(table);
}

TablePass* FilePass::find_pass(const std::string& name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

// Returns with the tables claimed, migrated and locked. A dry run leaves them as they are.
std::vector<std::optional<Relation>> FilePass::prepare_target(const TablePlans& tables,
                                                              bool plan_is_old) {
  const bool may_migrate = request_.migrate.value_or(target_.settings().migrate);
  const auto is_ours = [&](const TablePlan* table) {
    const auto state = memory_.states.find(table->name);
    return state != memory_.states.end() && state->second.server == target_.server().name();
  };
  if (request_.dry_run || std::ranges::all_of(tables, is_ours)) {
    Migration migration(target_, tables);
    // Another instance may have widened a table since the plan was fitted to it.
    if (plan_is_old && migration.has(MigrationStep::Action::Blocked)) {
      throw SourceChanged(target_.settings().database);
    }
    // A dry run counts the rows of an absent table as missing.
    const bool usable =
        request_.dry_run ? !migration.has(MigrationStep::Action::AddColumn) : !migration.is_due();
    migration.require_possible(usable || (may_migrate && !request_.dry_run));
    if (usable) return std::move(migration.relations);
  }
  claim_and_migrate(target_, tables, may_migrate);
  return Migration(target_, tables).relations;
}

void FilePass::open_tables(const TablePlans& tables, bool plan_is_old) {
  std::vector<std::optional<Relation>> relations = prepare_target(tables, plan_is_old);
  for (size_t i = 0; i < tables.size(); ++i) {
    const TablePlan& table = *tables[i];
    if (!relations[i]) {
      result_.tables.push_back({table.name, count_absent_table(file_.snapshot(), table)});
      continue;
    }
    const TablePlan& plan =
        with_old_marks(table, *relations[i], target_.settings(), widened_plans_);
    const auto state = memory_.states.find(table.name);
    by_name_[table.name] =
        &passes_.emplace_back(context_, plan, std::move(*relations[i]),
                              state != memory_.states.end() ? state->second : TableState(),
                              file_.trees().of(table.source), memory_.map, records_);
  }
}

void FilePass::expect_changes() {
  if (!store().session().is_remote) return;
  for (TablePass& pass : passes_) {
    pass.expect_changes(marks_, has_all_marks(pass.plan().name));
  }
  store().await_sent();
}

void FilePass::prepare_long_read() {
  int64_t rows = 0;
  for (const TablePass& pass : passes_) {
    rows += std::clamp<int64_t>(rows_to_sweep(pass).value_or(0), 0, INT32_MAX);
  }
  if (rows < kRowsOfALongRead) return;
  // An unprotected sweep of many rows would be sure to lose against a busy owner.
  file_.protect();
  const FileImage& image = file_.snapshot().image();
  if (image.size() > FileImage::kLargestCopy && rows >= image.page_count() / kPagesWorthARow) {
    prefetch_.emplace(file_.snapshot().shared_image());
  }
}

void FilePass::check_descent(const TablePlans& tables) {
  const std::vector<TableDescent> descents =
      trace_descents(file_.snapshot(), target_.server(), tables, memory_.states);
  file_.snapshot().require_intact();
  const auto replaced = std::ranges::find(descents, Descent::Replaced, &TableDescent::descent);
  if (replaced != descents.end() && request_.reload == Reload::No) {
    throw replaced_error(target_.server(), replaced->evidence);
  }
  for (const TableDescent& table : descents) {
    TablePass* pass = find_pass(table.plan->name);
    if (pass == nullptr) continue;
    pass->guard_archive(replaced != descents.end() ? Descent::Replaced : table.descent,
                        table.lineage);
    if (table.descent != Descent::Same) in_doubt_.insert(table.plan->name);
  }
}

void FilePass::find_written_pages(TablePlans tables) {
  // A follow_parent table needs what was selected of its parent.
  std::stable_partition(tables.begin(), tables.end(),
                        [](const TablePlan* table) { return !table->parent; });
  WrittenPages pages(records_, memory_.map, file_.snapshot().shared_image());
  std::vector<std::string> to_compare;
  for (const TablePlan* table : tables) {
    const TablePass* pass = find_pass(table->name);
    const bool is_mapped = pass ? !pass->must_sweep() : memory_.map.find(table->name) != nullptr;
    if (request_.dry_run || !is_mapped || pages.add_from_wal(table->name)) continue;
    with_gap_.insert(table->name);
    if (request_.depth != Depth::Quick || !select_by_class(*table))
      to_compare.push_back(table->name);
  }
  const BackgroundComparison::Step step = pages.add_by_comparing(to_compare, background_, began_);
  marks_are_complete_ = step.is_complete;
  if (!step.is_complete) result_.current_at = step.complete_as_of.value_or(0);
  marks_ = pages.marks();
}

bool FilePass::select_by_class(const TablePlan& plan) {
  const TablePass* pass = find_pass(plan.name);
  if (pass == nullptr || in_doubt_.contains(plan.name)) return false;
  const ClassFinder* parent = nullptr;
  for (const auto& [name, finder] : by_class_) {
    if (plan.parent && find_pass(name)->plan().source.name == plan.parent->parent_table) {
      parent = finder.get();
    }
  }
  std::unique_ptr<ClassFinder> finder = ClassFinder::create(
      file_.snapshot(), pass->table(), pass->state(), target_.settings().overlap, parent);
  if (finder == nullptr) return false;
  by_class_[plan.name] = std::move(finder);
  return true;
}

TablePlans FilePass::tables_with_work(TablePlans tables, const std::set<std::string>& to_retry) {
  const auto is_marked = [this](const MappedTree& tree) {
    return marks_.contains(tree.address.id);
  };
  std::erase_if(tables, [&](const TablePlan* table) {
    const MappedTable* mapped = memory_.map.find(table->name);
    return mapped != nullptr && !mapped->trees.empty() && !to_retry.contains(table->name) &&
           !(mapped->has_rechecks && marks_are_complete_) &&
           std::ranges::none_of(mapped->trees, is_marked);
  });
  return tables;
}

void FilePass::run_tables() {
  // Sweeps come last, the smallest first, so that its indexes are built while a larger one is read.
  std::vector<std::pair<std::optional<int64_t>, TablePass*>> order;
  for (TablePass& pass : passes_) order.emplace_back(rows_to_sweep(pass), &pass);
  std::ranges::stable_sort(order, {}, [](const auto& table) { return table.first; });

  std::optional<Clock::time_point> first_sweep_at;
  for (const auto& [rows, pass] : order) {
    const Clock::time_point now = Clock::now();
    if (pass->must_sweep() && request_.piece) {
      // The time counts from the first sweep, so that every piece loads something.
      if (now > first_sweep_at.value_or(now) + *request_.piece) {
        result_.unfinished = true;
        continue;
      }
      first_sweep_at = first_sweep_at.value_or(now);
    }
    const std::string& name = pass->plan().name;
    const auto by_class = by_class_.find(name);
    pass->run({&marks_, has_all_marks(name),
               by_class != by_class_.end() ? by_class->second.get() : nullptr},
              request_.piece
                  ? Finder::Deadline(now + std::max(*request_.piece, kShortestPartOfTable))
                  : std::nullopt);
    result_.unfinished |= pass->state().loading && !request_.dry_run;
    finished_.push_back(pass);
  }
  index_builds_.do_all();
}

void FilePass::store_state(const TablePlans& selected, std::string& position) {
  std::map<std::string, PageMap::Reached> reached;
  const auto reach = [&](const std::string& table, bool is_exact) {
    reached[table] = is_exact ? PageMap::Reached::Position : PageMap::Reached::Partly;
  };
  for (const TablePlan* table : selected) {
    if (find_pass(table->name) == nullptr) {
      reach(table->name, has_all_marks(table->name));
    }
  }
  for (TablePass* pass : finished_) {
    pass->store_state();
    memory_.states[pass->plan().name] = pass->state();
    reach(pass->plan().name, pass->is_exact());
  }
  position = memory_.map.finish(records_, reached, file_.snapshot().image().position());
}

}  // namespace pgsink
