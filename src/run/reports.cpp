#include "run/reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/join.h"
#include "base/quote.h"
#include "plan/names.h"
#include "sink/schema_lock.h"
#include "sink/target.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

// The Makefile turns the file into a string literal.
constexpr const char* kReportsSql =
#include "src/run/reports.sql.inc"
    ;

constexpr std::string_view kMark = "apiary_deleted_at";

// A table that the reports read.
struct Input {
  std::string table;
  std::vector<std::pair<std::string, std::string>> columns;  // names and types
  std::optional<Relation> relation;

  bool has(std::string_view column) const { return relation && relation->column(column); }
};

struct View {
  std::string name;
  std::string query;
  std::string comment;  // as a literal
};

struct Reports {
  std::vector<Input> inputs;
  std::vector<View> views;
};

std::vector<std::string> words_of(std::string sql) {
  std::ranges::replace_if(
      sql, [](char c) { return !ascii::is_letter(c) && !ascii::is_digit(c) && c != '_'; }, ' ');
  std::istringstream text(sql);
  std::vector<std::string> words;
  for (std::string word; text >> word;) words.push_back(word);
  return words;
}

void add_statement(Reports& reports, const std::string& sql) {
  const std::vector<std::string> words = words_of(sql);
  const auto after = [&](std::string_view word) {
    return sql.substr(sql.find(word) + word.size());
  };
  if (words[0] == "COMMENT") {
    reports.views.back().comment = after(" IS ");
  } else if (words[1] == "VIEW") {
    reports.views.push_back({words[2], after(" AS\n")});
  } else {
    Input& input = reports.inputs.emplace_back(Input{words[2]});
    for (size_t i = 3; i + 1 < words.size(); i += 2) {
      input.columns.emplace_back(words[i], words[i + 1]);
    }
  }
}

Reports read_reports() {
  Reports reports;
  std::istringstream file(kReportsSql);
  std::string statement;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("--")) continue;
    statement += "\n" + line;
    if (!line.ends_with(';')) continue;
    statement.pop_back();
    add_statement(reports, std::exchange(statement, {}));
  }
  return reports;
}

// A view holds on to every column that it names, so it is given only those that its query uses.
std::string with_inputs(const View& view, const std::vector<Input>& inputs) {
  const std::vector<std::string> words = words_of(view.query);
  const auto is_used = [&](const std::string& name) { return std::ranges::count(words, name) > 0; };
  std::vector<std::string> tables;
  for (const Input& input : inputs) {
    if (!is_used(input.table)) continue;
    std::vector<std::string> columns;
    for (const auto& [name, type] : input.columns) {
      if (!is_used(name)) continue;
      columns.push_back(input.has(name) ? name : fmt::format("NULL::{} AS {}", type, name));
    }
    tables.push_back(fmt::format("{} AS NOT MATERIALIZED (SELECT {} {})", input.table,
                                 join(columns, ", "),
                                 input.relation ? "FROM " + input.relation->name : "WHERE false"));
  }
  return fmt::format("WITH {} {}", join(tables, ", "), view.query);
}

void warn_of_missing(const Input& input) {
  std::vector<std::string> missing;
  for (const auto& [name, type] : input.columns) {
    if (!input.has(name) && name != kMark) missing.push_back(name);
  }
  if (missing.empty()) return;
  store().warn({sqlstate::kWarning,
                input.relation
                    ? fmt::format("the reports read as NULL what table \"{}\" lacks: {}",
                                  input.table, join(missing, ", "))
                    : fmt::format("the reports read the absent table \"{}\" as empty", input.table),
                "If a later pass adds what is missing, run pgsink_reports again."});
}

void require_apiary(const Server& server) {
  if (server.settings.kind == Kind::Apiary) return;
  throw Error(sqlstate::kFeatureNotSupported,
              fmt::format("server \"{}\" is not of kind apiary", server.name()),
              "The reports are about Apiary's tables. Name a server of that kind.");
}

void create_views(const Reports& reports, const std::string& schema) {
  create_schema(schema);
  for (const View& view : reports.views) {
    Query(fmt::format("CREATE OR REPLACE VIEW {0} AS {1}; COMMENT ON VIEW {0} IS {2}",
                      qualified_name(schema, view.name), with_inputs(view, reports.inputs),
                      view.comment))
        .once()
        .run();
  }
}

}  // namespace

std::vector<std::string> install_reports(const Server& server,
                                         const std::optional<std::string>& schema) {
  require_apiary(server);
  const std::string home = schema.value_or(server.settings.schema + "_reports");
  if (const auto problem = schema_problem(home)) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("the reports' schema name \"{}\" {}", home, *problem),
                "Name another in the argument schema.");
  }
  Reports reports = read_reports();
  taking_turns(server, [&] {
    const Target target(server, Intent::Read);
    lock_schema(server.settings);
    for (Input& input : reports.inputs) input.relation = target.find(input.table);
    if (!target.tables) {
      throw Error(
          sqlstate::kUndefinedTable,
          fmt::format("server \"{}\" has no replica to report on yet", server.name()),
          fmt::format("Run {} first.",
                      server.to_run("backfill", fmt::format("SELECT pgsink_sync({})",
                                                            quote_literal(server.name())))));
    }
    std::ranges::for_each(reports.inputs, warn_of_missing);
    create_views(reports, home);
  });
  if (home == server.settings.schema) {
    store().warn({sqlstate::kWarning, "the reports share their schema with the replica's tables",
                  "Grant them one by one: ALL TABLES IN SCHEMA would include the prompts."});
  }
  std::vector<std::string> names;
  for (const View& view : reports.views) names.push_back(view.name);
  return names;
}

}  // namespace pgsink
