#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/finding.h"
#include "plan/catalog.h"
#include "plan/mistakes.h"
#include "plan/placeholders.h"
#include "plan/plan.h"
#include "plan/settings.h"
#include "plan/yaml.h"
#include "values/time.h"
#include "values/type.h"

// The `defaults` and `tables` of pgsink.yaml as written, before they meet a source.
namespace pgsink {

struct Named {
  std::string name;
  Place place;
};

struct FilterRule {
  Named column;
  Filter::Op op = Filter::Op::Eq;
  std::vector<YamlNode> values;  // scalars, whose meaning depends on the column
};

struct ExtraField {
  std::string name;
  Place place;
  Type type = Type::Text;
  std::vector<Piece> pieces;
};

struct TypeOverride {
  Named column;
  std::string type;
};

struct StatedTimeUnit {
  Named column;
  TimeUnit unit;
};

using Age = std::chrono::microseconds;
inline constexpr Age kForever = Age::max();

// What both `defaults` and a table can say.
struct Rules {
  std::optional<bool> enabled;
  std::optional<Deletes> deletes;
  std::optional<bool> copies_indexes;
  std::optional<Age> retain;
  std::vector<Named> exclude_columns;
  std::vector<FilterRule> filters;
  std::vector<ExtraField> extra_fields;
};

struct TableConfig {
  std::string name;  // for kind postgres, always "schema.table"
  Place place;
  Rules rules;
  bool ignore_global_filters = false;
  std::vector<Named> include_columns;
  std::vector<Named> json_columns;
  std::vector<TypeOverride> types;
  std::vector<StatedTimeUnit> time_formats;
  std::string target;  // kind postgres

  // These replace the same parts of the table's catalog entry.
  std::optional<TableClass> table_class;
  std::vector<Named> key;
  std::optional<Named> cursor;
  std::optional<Named> state;
  std::vector<std::string> terminal_states;
  std::optional<ParentLink> parent;  // an empty parent_column means the parent's primary key
  std::optional<Named> time_column;
};

struct Config {
  Rules defaults;
  std::optional<Instant> since;
  std::optional<Instant> until;
  std::vector<TableConfig> tables;
  bool reads_environment = false;
  Findings findings;                // mistakes; with an error among them, the rest is incomplete
  std::optional<Error> unreadable;  // why the text is no YAML; it is a finding too

  // As spelled, or else in any ASCII case. Null if the table is not listed.
  const TableConfig* find(std::string_view table) const;

  bool is_enabled(const TableConfig* table) const {
    const bool by_default = defaults.enabled.value_or(true);
    return table == nullptr ? by_default : table->rules.enabled.value_or(by_default);
  }

  void fail(const Place& place, std::string_view problem, std::string hint);
  // What `step` throws becomes a mistake.
  void attempt(const Place& place, const std::function<void()>& step);

  // Throws one Error that lists every mistake.
  void require_valid() const;
};

// The `config` option. Every mistake, bad syntax included, becomes a finding.
Config parse_config(std::string_view text, Kind kind);

}  // namespace pgsink
