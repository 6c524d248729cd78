#include "run/cutover/cutover.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "plan/names.h"
#include "run/cutover/state.h"
#include "run/cutover/table.h"
#include "run/pass.h"
#include "source/sqlite/file/database_stamp.h"

namespace pgsink::cutover {
namespace {

constexpr int kKeysShown = 10;

struct DryRunEnded {};

// It differs after any commit.
int64_t version_of_file(const std::string& path) { return DatabaseStamp::of(real_path(path)).hash; }

class Cutover {
 public:
  Cutover(const Server& server, bool dry_run, std::vector<Step>& steps)
      : server_(server), dry_run_(dry_run), steps_(steps) {}

  void run() {
    if (!dry_run_) lock_state(server_);
    const auto version = version_of_file(server_.settings.database);
    const auto is_at_rest = [&] { return version_of_file(server_.settings.database) == version; };
    const std::unique_ptr<SingleSource> source = single_source_for(server_);
    source->upkeep.builds_indexes = false;
    run_pass(server_, *source, {});
    const Target target(server_, Intent::Write);
    const Plan plan = source->plan_for(target);
    check_quarantine(target);
    read_tables(target, plan);

    // Whole tables are read from here on, and a default keeps all of its digits.
    store().set("enable_seqscan", "on");
    store().set("extra_float_digits", "1");
    if (is_at_rest()) {
      for (const Table& table : tables_) require_same_rows(table);
    } else if (!dry_run_) {
      throw_still_written();
    }
    for (Table& table : tables_) {
      remove_own_columns(table, server_.settings);
      add_column_rules(table);
      add_indexes(table);
      list_untranslated(table);
    }
    for (Table& table : tables_) add_foreign_keys(table, tables_);
    remove_state(target, plan, dry_run_, steps_);
    if (!dry_run_ && !is_at_rest()) throw_still_written();
  }

 private:
  [[noreturn]] void throw_still_written() const {
    throw Error(sqlstate::kNotInPrerequisiteState,
                fmt::format("\"{}\" was written during the cutover", server_.settings.database),
                "Stop the application, and run the cutover again.",
                "Its newest rows would have been lost.");
  }

  void check_quarantine(const Target& target) {
    std::vector<std::string> refused;
    target
        .query(target.quarantine,
               "SELECT table_name, repaired, count(*), array_to_string((array_agg(row_key ORDER BY"
               " row_key))[:$2], ', ') FROM {table} WHERE {instance} = $1 GROUP BY 1, 2 ORDER BY 1")
        .text(server_.settings.instance)
        .integer(kKeysShown)
        .run([&](RowView row) {
          const int64_t count = row.integer(2);
          if (!row.boolean(1))
            return refused.push_back(fmt::format("{} in {}", count, row.bytes(0)));
          steps_.push_back({row.text(0), true,
                            fmt::format("{} row(s) arrived with a value changed, and only the file "
                                        "keeps the original: {}{}",
                                        count, row.bytes(3), count > kKeysShown ? ", ..." : "")});
        });
    if (refused.empty()) return;
    throw Error(
        sqlstate::kNotInPrerequisiteState,
        fmt::format("server \"{}\" has refused rows: {}", server_.name(), join(refused, ", ")),
        fmt::format(
            "Correct them in the file, or set their columns' types in the config. "
            "After the next pass, {} says what is wrong with each.",
            qualified_name(server_.settings.schema, server_.settings.prefix() + "_quarantine")));
  }

  // Lists the objects that become no table. The file is let go before the target is touched.
  void read_tables(const Target& target, const Plan& plan) {
    std::vector<TableDefinition> definitions;
    std::vector<SchemaEntry> entries;
    {
      Snapshot snapshot(server_.settings.database);
      for (const TablePlan& table : plan.tables) {
        definitions.push_back(read_definition(snapshot, table.source));
      }
      entries = read_schema_entries(snapshot);
      snapshot.require_intact();
    }
    for (size_t i = 0; i < plan.tables.size(); ++i) {
      const TablePlan& table = plan.tables[i];
      std::optional<Relation> relation = target.find(table.name);
      if (!relation) throw_still_written();
      tables_.push_back(
          {table, std::move(definitions[i]), {table.name, std::move(*relation), steps_}});
    }
    for (const SchemaEntry& entry : entries) {
      if (is_translated(entry)) continue;
      steps_.push_back(
          {target_table_name(entry.table, server_.settings), true,
           entry.type == "table" ? "the table was not copied: " + entry.sql : entry.sql});
    }
  }

  // An index that this SQLite cannot parse is in no table's definition.
  bool is_translated(const SchemaEntry& entry) const {
    const auto table = std::ranges::find_if(tables_, [&](const Table& other) {
      return same_name(other.plan.source.name, entry.table);
    });
    if (table == tables_.end()) return false;
    return entry.type == "table" ||
           (entry.type == "index" &&
            std::ranges::count(table->definition.indexes, entry.name, &IndexDefinition::name) > 0);
  }

  // A pass leaves alone the rows that an archive keeps, and those that somebody has deleted here.
  void require_same_rows(const Table& table) const {
    const Settings& settings = server_.settings;
    const Relation& relation = table.steps.relation();
    const auto count_where = [&](const std::string& column, const std::string& test) {
      int64_t count = 0;
      const bool has_column = relation.column(column) != nullptr;
      relation
          .query(fmt::format("SELECT count(*) FROM {} WHERE {}", relation.name,
                             has_column ? quote_name(column) + test : "true"))
          .once()
          .run([&](RowView row) { count = row.integer(0); });
      return count;
    };
    if (relation.column(settings.instance_column()) != nullptr &&
        count_where(settings.instance_column(), " <> " + quote_literal(settings.instance)) > 0) {
      throw Error(sqlstate::kNotInPrerequisiteState,
                  fmt::format("table {} also has the rows of another instance", relation.name),
                  "Give the server a schema of its own with the option \"schema\".");
    }
    const int64_t rows = count_where(deleted_at_column(settings), " IS NULL");
    const int64_t wanted = table.definition.rows;
    if (rows == wanted || (rows < wanted && !table.plan.filters.empty())) return;
    throw Error(
        sqlstate::kNotInPrerequisiteState,
        fmt::format("table {} has {} row(s), and the file has {}", relation.name, rows, wanted),
        fmt::format("{}Run {}.",
                    table.plan.deletes == Deletes::Keep
                        ? "Set \"deletes: mirror\", or deleted rows would come back. "
                        : "",
                    server_.to_run("verify --repair",
                                   fmt::format("SELECT * FROM pgsink_verify({}, repair => true)",
                                               quote_literal(server_.name())))));
  }

  static void list_untranslated(Table& table) {
    const TablePlan& plan = table.plan;
    const std::string& sql = table.definition.sql;
    for (const std::string& check : table.definition.checks) table.steps.leave(check);
    if (table.definition.has_conflict_clause) table.steps.leave("ON CONFLICT was left out: " + sql);
    if (plan.source.form == SourceTable::Form::Virtual) {
      table.steps.leave("the virtual table is a plain one here: " + sql);
    }
    if (plan.name != plan.source.name) {
      table.steps.leave(fmt::format("table {} is called {} here", plan.source.name, plan.name));
    }
    if (!plan.filters.empty()) table.steps.leave("only the rows that pass the filters were copied");
  }

  const Server& server_;
  const bool dry_run_;
  std::vector<Step>& steps_;
  std::vector<Table> tables_;
};

}  // namespace

std::vector<Step> run(const Server& server, bool dry_run) {
  if (server.settings.kind != Kind::Sqlite) {
    throw Error(sqlstate::kWrongObjectType,
                fmt::format("server \"{}\" is not of kind sqlite", server.name()),
                "To move an application's file to PostgreSQL, create a server with the option kind "
                "'sqlite' on it.");
  }
  if (server.settings.is_file_set()) {
    throw Error(sqlstate::kFeatureNotSupported,
                fmt::format("server \"{}\" has many files", server.name()),
                "Cut over each file from a server and a schema of its own.");
  }
  require_not_cut_over(server);
  std::vector<Step> steps;
  try {
    store().subtransaction([&] {
      server.as_owner([&] { Cutover(server, dry_run, steps).run(); });
      if (dry_run) throw DryRunEnded();
    });
  } catch (const DryRunEnded&) {
    // Only the list of steps is left.
  }
  return steps;
}

}  // namespace pgsink::cutover
