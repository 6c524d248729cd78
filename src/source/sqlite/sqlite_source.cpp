#include "source/sqlite/sqlite_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/names.h"
#include "source/sqlite/file_pacer.h"
#include "source/sqlite/reflect.h"
#include "source/sqlite/replacement.h"
#include "source/sqlite/turns.h"

namespace pgsink {
namespace {

constexpr int kAttempts = 4;
constexpr int64_t kRowsWorthTwoThreads = 5000;

bool is_wanted(const PassRequest& request, const std::string& table) {
  return !request.tables || std::ranges::count(*request.tables, table) > 0;
}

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
  return {.source_rows = selected, .missing = selected};
}

}  // namespace

void SqliteSource::replan(Snapshot& snapshot) {
  std::shared_ptr<const SourceSchema> schema = reflect(snapshot);
  if (schema == schema_) return;
  plan_ = make_plan(server_.settings, *schema);
  schema_ = std::move(schema);
}

Plan SqliteSource::plan() {
  Snapshot snapshot(server_.settings.database);
  replan(snapshot);
  return plan_;
}

std::unique_ptr<Pacer> SqliteSource::pacer() {
  return std::make_unique<FilePacer>(server_.settings, *this);
}

void SqliteSource::forget_target() {
  recent_rows_.clear();
  background_.reset();
}

PassResult SqliteSource::pass(const Target& target, SourceState& /*state*/,
                              const PassRequest& request) {
  const TableStates states = read_table_states(target);
  // Whatever we wait for while the snapshot is open, the owner's WAL grows.
  for (const auto& [table, table_state] : states) {
    if (is_wanted(request, table)) target.find(table);
  }
  // A writer that started under us cannot remove its side files while we hold the old snapshot, so
  // the next attempt finds them, and reads under their locks.
  std::unique_ptr<Snapshot> overtaken;
  for (int attempt = 1;; ++attempt) {
    Opened opened;
    try {
      PassResult result;
      store().subtransaction([&] {
        opened = open(target, states, request);
        overtaken.reset();
        if (store().session().lock_timeout_ms == 0) store().set("lock_timeout", "10s");
        result = run(target, states, request, opened);
      });
      return result;
    } catch (const SourceChanged&) {
      if (opened.snapshot != nullptr) overtaken = std::move(opened.snapshot);
      forget_target();
      if (attempt == kAttempts) throw;
    } catch (const ArchiveConflict& conflict) {
      throw replaced_error(server_, conflict.message);
    }
  }
}

// With no table left to compare, such a pass would claim that the target is current.
void SqliteSource::require_not_emptied() const {
  const Settings& settings = server_.settings;
  if (!schema_->tables.empty()) return;
  if (settings.kind != Kind::Apiary && FileStamp::of(settings.database).size > 0) return;
  throw Error(sqlstate::kDataCorrupted,
              fmt::format("\"{}\" has lost all of its tables", settings.database),
              "Put the file back, or start its application, and run the pass again.");
}

// Returns with the target migrated and locked, and a snapshot that began after that.
SqliteSource::Opened SqliteSource::open(const Target& target, const TableStates& states,
                                        const PassRequest& request) {
  const std::string& path = server_.settings.database;
  const bool may_migrate = request.migrate.value_or(server_.settings.migrate);
  const auto is_ours = [&](const TablePlan* table) {
    const auto state = states.find(table->name);
    return state != states.end() && state->second.server == server_.name();
  };
  const bool scans_here =
      request.depth == Depth::Quick || (request.depth == Depth::Full && background_ == nullptr);
  const bool wants_twin =
      scans_here && std::ranges::any_of(states, [](const auto& table) {
        return std::max(table.second.rows_written, table.second.last_rowid.value_or(0)) >
               kRowsWorthTwoThreads;
      });
  std::shared_ptr<const SourceSchema> prepared_for;
  for (;;) {
    Opened opened{wants_twin ? Snapshot::open_with_twin(path) : std::make_unique<Snapshot>(path)};
    replan(*opened.snapshot);
    plan_.require_usable();
    if (!states.empty()) require_not_emptied();
    opened.tables = select_tables(plan_, request.tables);

    if (prepared_for == schema_ || std::ranges::all_of(opened.tables, is_ours)) {
      Migration migration(target, opened.tables);
      // A dry run counts the rows of an absent table as missing.
      const bool usable =
          request.dry_run ? !migration.has(MigrationStep::Action::AddColumn) : !migration.is_due();
      migration.require_possible(usable || (may_migrate && !request.dry_run));
      opened.relations = std::move(migration.relations);
      if (usable) return opened;
    }
    opened.snapshot.reset();
    if (request.dry_run) {
      const Migration locks(target, opened.tables);
    } else {
      claim_and_migrate(target, opened.tables, may_migrate);
    }
    prepared_for = schema_;
  }
}

PassResult SqliteSource::run(const Target& target, const TableStates& states,
                             const PassRequest& request, Opened& opened) {
  const PassContext context{target, *opened.snapshot, request};
  PassResult result;
  std::deque<TablePlan> widened;
  std::deque<TablePass> passes;
  for (size_t i = 0; i < opened.tables.size(); ++i) {
    const TablePlan& table = *opened.tables[i];
    const auto state = states.find(table.name);
    if (opened.relations[i]) {
      const TablePlan& plan =
          with_old_marks(table, *opened.relations[i], server_.settings, widened);
      passes.emplace_back(context, plan, std::move(*opened.relations[i]),
                          state != states.end() ? state->second : TableState());
    } else {
      result.tables.push_back({table.name, count_absent_table(context.snapshot, table)});
    }
  }
  run_tables(context, states, passes);
  if (!request.dry_run) {
    std::vector<RetryTable> retries;
    for (TablePass& table : passes) retries.push_back(table.for_retries());
    rejected_.tables_to_retry(target);
    rejected_.retry(target, retries);
  }
  context.snapshot.require_intact();
  opened.snapshot.reset();

  for (TablePass& table : passes) {
    if (!request.dry_run) table.finish();
    result.tables.push_back({table.plan().name, table.tally()});
    result.unfinished |= table.is_unfinished();
  }
  std::ranges::sort(result.tables, {}, &TableResult::table);
  if (std::exchange(wants_survey_, false)) {
    background_ =
        std::make_unique<BackgroundSurvey>(server_.settings.database, prepare_surveys(passes));
  }
  return result;
}

// Every table is asked, also those that this pass leaves out.
void SqliteSource::check_descent(const PassContext& context, const TableStates& states,
                                 std::deque<TablePass>& passes) const {
  const std::vector<TableDescent> descents =
      trace_descents(context.snapshot, server_, plan_, states);
  const auto replaced = std::ranges::find(descents, Descent::Replaced, &TableDescent::descent);
  if (replaced != descents.end() && context.request.reload == Reload::No) {
    throw replaced_error(server_, replaced->evidence);
  }
  for (const TableDescent& table : descents) {
    if (TablePass* pass = find_table(passes, table.plan->source.name)) {
      pass->guard_archive(replaced != descents.end() ? Descent::Replaced : table.descent,
                          table.lineage);
    }
  }
}

void SqliteSource::run_tables(const PassContext& context, const TableStates& states,
                              std::deque<TablePass>& passes) {
  std::optional<std::vector<TableSurvey>> older;
  if (context.request.depth == Depth::Full && background_ != nullptr) {
    older = std::exchange(background_, nullptr)->take_results();
  }
  Turns turns(context, passes, std::move(older));
  if (!context.request.dry_run) check_descent(context, states, passes);
  turns.run([&](TablePass& table, TablePass::Hints hints) {
    hints.survey_is_under_way = background_ != nullptr;
    hints.recent_rows = &recent_rows_[table.plan().name];
    table.run(hints);
    if (background_ != nullptr && table.changed_blocks()) background_->discard(table.plan().name);
  });
}

}  // namespace pgsink
