#include "plan/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "plan/names.h"
#include "plan/read_rules.h"
#include "plan/times.h"

namespace pgsink {
namespace {

using Form = YamlNode::Form;
using Fields = std::vector<Setting::Field>;

Fields operator+(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<Instant> read_date(const Setting& setting) {
  const auto text = setting.text();
  if (!text || trim(*text).empty()) return std::nullopt;
  const auto instant = parse_date_setting(*text);
  if (!instant) setting.fail(fmt::format("\"{}\" is not a date", *text), kDateHint);
  return instant;
}

void read_defaults(const Setting& defaults, Config& config) {
  defaults.fields(rule_fields(config.defaults) +
                  Fields{{"since", [&](const Setting& s) { config.since = read_date(s); }},
                         {"until", [&](const Setting& s) { config.until = read_date(s); }},
                         {"include_columns", [](const Setting& s) {
                            if (s.items().empty()) return;
                            s.fail("cannot be a default", "List the columns under each table.");
                          }}});
  if (config.since && config.until && *config.since >= *config.until) {
    defaults.fail("since is not before until", "No row could match. Swap them, or remove one.");
  }
}

void read_types(const Setting& types, TableConfig& table) {
  for (const Setting& entry : types.entries()) {
    const std::string type(trim(entry.node().text));
    if (type.empty()) {
      entry.fail("needs a PostgreSQL type", "Write cost_usd: numeric, for example.");
    } else {
      table.types.push_back({{entry.node().key, entry.place()}, type});
    }
  }
}

void read_time_formats(const Setting& formats, TableConfig& table) {
  for (const Setting& entry : formats.entries()) {
    if (const auto index = entry.choice("time format", kTimeUnitNames)) {
      table.time_formats.push_back(
          {{entry.node().key, entry.place()}, static_cast<TimeUnit>(*index)});
    }
  }
}

void read_state(const Setting& state, TableConfig& table) {
  if (!state.is(Form::Map)) {
    table.state = read_name(state);
    return;
  }
  state.fields({{"column", [&](const Setting& s) { table.state = read_name(s); }},
                {"terminal", [&](const Setting& s) {
                   for (const Named& word : read_names(s)) {
                     table.terminal_states.push_back(word.name);
                   }
                 }}});
}

void read_parent(const Setting& parent, TableConfig& table) {
  ParentLink link;
  const auto into = [](std::string& part) {
    return [&part](const Setting& s) { part = s.text().value_or(""); };
  };
  if (parent.is(Form::Map)) {
    parent.fields({{"column", into(link.column)},
                   {"table", into(link.parent_table)},
                   {"key", into(link.parent_column)}});
  }
  if (link.column.empty() || link.parent_table.empty()) {
    return parent.fail("needs a column and a table", "Write {column: run_id, table: runs}.");
  }
  table.parent = link;
}

Fields catalog_fields(TableConfig& table) {
  return {
      {"class",
       [&](const Setting& s) {
         if (const auto index = s.choice("class", kClassNames)) {
           table.table_class = static_cast<TableClass>(*index);
         }
       }},
      {"key", [&](const Setting& s) { table.key = read_names(s); }},
      {"time_formats", [&](const Setting& s) { read_time_formats(s, table); }},
      {"cursor", [&](const Setting& s) { table.cursor = read_name(s); }},
      {"state", [&](const Setting& s) { read_state(s, table); }},
      {"parent", [&](const Setting& s) { read_parent(s, table); }},
  };
}

Fields target_field(TableConfig& table) {
  return {{"target", [&](const Setting& s) {
             const auto name = s.text();
             if (const auto problem = name ? name_problem(*name) : std::nullopt) {
               s.fail(fmt::format("the name {}", *problem), "Choose another.");
             }
             table.target = name.value_or("");
           }}};
}

TableConfig read_table(const Setting& entry, Kind kind) {
  TableConfig table{entry.node().key, entry.place()};
  if (kind == Kind::Postgres && table.name.find('.') == std::string::npos) {
    table.name.insert(0, "public.");
  }
  entry.fields(
      rule_fields(table.rules) +
      Fields{{"include_columns", [&](const Setting& s) { table.include_columns = read_names(s); }},
             {"json_columns", [&](const Setting& s) { table.json_columns = read_names(s); }},
             {"types", [&](const Setting& s) { read_types(s, table); }},
             {"time_column", [&](const Setting& s) { table.time_column = read_name(s); }},
             {"ignore_global_filters",
              [&](const Setting& s) { table.ignore_global_filters = s.flag().value_or(false); }}} +
      (kind == Kind::Postgres ? target_field(table) : catalog_fields(table)));
  return table;
}

void read_tables(const Setting& tables, Kind kind, Config& config) {
  std::map<std::string, int> first_lines;
  for (const Setting& entry : tables.entries()) {
    TableConfig table = read_table(entry, kind);
    const auto [first, is_new] = first_lines.emplace(
        kind == Kind::Postgres ? table.name : ascii::lowered(table.name), table.place.line);
    if (is_new) {
      config.tables.push_back(std::move(table));
    } else {
      entry.fail(fmt::format("names the same table as line {}", first->second), "Join the two.");
    }
  }
}

bool reads_environment(const Rules& rules) {
  return std::ranges::any_of(rules.extra_fields, [](const ExtraField& extra) {
    return std::ranges::count(extra.pieces, Piece::Form::Env, &Piece::form) > 0;
  });
}

}  // namespace

void read_document(const YamlNode& root, Kind kind, Fields other_sections, Config& config) {
  Setting(root, config.findings)
      .fields(std::move(other_sections) +
              Fields{{"defaults", [&](const Setting& s) { read_defaults(s, config); }},
                     {"tables", [&](const Setting& s) { read_tables(s, kind, config); }}});

  config.reads_environment = reads_environment(config.defaults);
  const bool has_global_filters = !config.defaults.filters.empty() || config.since || config.until;
  for (const TableConfig& table : config.tables) {
    config.reads_environment |= reads_environment(table.rules);
    if (table.ignore_global_filters && !has_global_filters) {
      config.fail(table.place, "ignore_global_filters has nothing to ignore",
                  "Remove it, or add defaults.filters.");
    }
  }
}

Config parse_config(std::string_view text, Kind kind) {
  Config config;
  if (text.empty()) return config;
  try {
    read_document(read_yaml(text), kind, {}, config);
  } catch (const Error& error) {
    config.unreadable = error;
    config.findings.push_back({Severity::Error, "", error.message, error.hint});
  }
  return config;
}

const TableConfig* Config::find(std::string_view table) const {
  return find_by_name(tables, table);
}

void Config::fail(const Place& place, std::string_view problem, std::string hint) {
  findings.push_back({Severity::Error, "", place.say(problem), std::move(hint)});
}

void Config::attempt(const Place& place, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    fail(place, error.message, error.hint);
  }
}

void Config::require_valid() const {
  if (unreadable) throw Error(*unreadable);
  throw_errors(findings, sqlstate::kInvalidParameter, "the config");
}

}  // namespace pgsink
