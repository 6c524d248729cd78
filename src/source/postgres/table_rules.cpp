#include "source/postgres/table_rules.h"

#include <algorithm>

namespace pgsink::postgres {

bool is_whole_schema(const TableConfig& entry) { return entry.name.ends_with(".*"); }

TableRules::TableRules(const Config& whole, const TableConfig& entry)
    : config{.defaults = whole.defaults, .since = whole.since, .until = whole.until}, own(entry) {
  if (!is_whole_schema(entry)) return;
  // Like those of the defaults, they need not exist in every table.
  std::ranges::move(std::exchange(own.rules.exclude_columns, {}),
                    std::back_inserter(config.defaults.exclude_columns));
}

std::vector<std::string> TableRules::exclusions() const {
  std::vector<std::string> names;
  for (const Rules* rules : {&config.defaults, &own.rules}) {
    for (const Named& named : rules->exclude_columns) names.push_back(named.name);
  }
  return names;
}

// The names in the rules that mean exactly one column, unlike the entries of include_columns and
// exclude_columns.
std::vector<std::string*> TableRules::single_references() {
  std::vector<std::string*> names;
  for (Rules* rules : {&config.defaults, &own.rules}) {
    for (FilterRule& filter : rules->filters) names.push_back(&filter.column.name);
    for (ExtraField& extra : rules->extra_fields) {
      for (Piece& piece : extra.pieces) {
        if (piece.form == Piece::Form::Row) names.push_back(&piece.text);
      }
    }
  }
  for (TypeOverride& given : own.types) names.push_back(&given.column.name);
  for (Named& named : own.json_columns) names.push_back(&named.name);
  if (own.time_column) names.push_back(&own.time_column->name);
  return names;
}

void TableRules::follow_columns(SourceRelation& table) {
  const TableRules written = *this;
  std::vector<std::string*> unfollowed = single_references();
  for (Attribute& column : table.columns) {
    std::vector<std::string> used;
    for (const std::string& earlier : column.history.earlier_names) {
      bool is_used = std::erase_if(unfollowed, [&](std::string* name) {
                       if (!same_name(*name, earlier)) return false;
                       *name = column.name;
                       return true;
                     }) > 0;
      const auto follow = [&](const std::vector<Named>& before, std::vector<Named>& list) {
        const Named* named = find_by_name(before, earlier);
        if (named == nullptr) return;
        is_used = true;
        // A column that has taken the earlier name is meant as well.
        if (find_by_name(table.columns, earlier) == nullptr) {
          std::erase_if(list, [&](const Named& item) { return same_name(item.name, earlier); });
        }
        list.push_back({column.name, named->place});
      };
      follow(written.config.defaults.exclude_columns, config.defaults.exclude_columns);
      follow(written.own.rules.exclude_columns, own.rules.exclude_columns);
      follow(written.own.include_columns, own.include_columns);
      if (is_used && std::ranges::count(used, earlier) == 0) used.push_back(earlier);
    }
    column.history.earlier_names = std::move(used);
  }
  forget_dropped(table);
}

// A filter or an extra field cannot do without its column, and so stays a mistake.
void TableRules::forget_dropped(const SourceRelation& table) {
  const auto is_gone = [&](const Named& named) {
    return find_by_name(table.columns, named.name) == nullptr &&
           std::ranges::any_of(table.history.dropped,
                               [&](const Attribute& column) { return column.has_had(named.name); });
  };
  std::erase_if(own.types, [&](const TypeOverride& given) { return is_gone(given.column); });
  std::erase_if(own.json_columns, is_gone);
  std::erase_if(own.rules.exclude_columns, is_gone);
  // An empty list would include every column.
  if (!std::ranges::all_of(own.include_columns, is_gone))
    std::erase_if(own.include_columns, is_gone);
}

}  // namespace pgsink::postgres
