#include "source/sqlite/source_rows.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "rows/key.h"

namespace pgsink {
namespace {

// The range or key comes first.
int first_filter_parameter(const TablePlan& plan) { return static_cast<int>(plan.key.size()) + 2; }

std::string filter_sql(const Filter& filter, int& parameter) {
  constexpr std::string_view kTests[] = {"= {}",    "<> {}",     "< {}",         "<= {}",
                                         "> {}",    ">= {}",     "IN ({})",      "NOT IN ({})",
                                         "LIKE {}", "IS NULL{}", "IS NOT NULL{}"};
  std::string column = quote_name(filter.column);
  if (filter.compares_instants) {
    column =
        fmt::format("pgsink_instant({}, {}, {})", column, static_cast<int>(filter.time_format.unit),
                    static_cast<int>(filter.time_format.basis));
  }
  const std::string values =
      join(filter.values, ", ", [&](const auto&) { return fmt::format("?{}", parameter++); });
  return fmt::format("coalesce({} {}, {})", column,
                     fmt::format(fmt::runtime(kTests[static_cast<size_t>(filter.op)]), values),
                     filter.null_passes ? 1 : 0);
}

std::string condition_sql(const TablePlan& plan, SourceRows::By by) {
  if (by == SourceRows::By::Key) {
    int parameter = 0;
    return "WHERE " + join(plan.key, " AND ", [&](size_t column) {
             return fmt::format("{} IS ?{}", quote_name(plan.columns[column].source_name),
                                ++parameter);
           });
  }
  if (plan.source.rowid_name.empty()) return "";
  return fmt::format("WHERE {0} BETWEEN ?1 AND ?2 ORDER BY {0}",
                     quote_name(plan.source.rowid_name));
}

// Where the rowid has an alias among the planned columns.
std::optional<size_t> rowid_place(const TablePlan& plan) {
  if (plan.source.rowid_name.empty()) return std::nullopt;
  return column_where(plan.columns, [&](const ColumnPlan& column) {
    return column.source_name == plan.source.rowid_name;
  });
}

bool selects_rowid(const TablePlan& plan) {
  return !plan.source.rowid_name.empty() && !rowid_place(plan);
}

// The planned columns, then the rowid and the filters' verdict where they are needed.
std::string select_sql(const TablePlan& plan, SourceRows::By by) {
  std::vector<std::string> columns;
  for (const ColumnPlan& column : plan.columns) {
    if (!column.source_name.empty()) columns.push_back(quote_name(column.source_name));
  }
  if (selects_rowid(plan)) columns.push_back(quote_name(plan.source.rowid_name));
  int parameter = first_filter_parameter(plan);
  if (!plan.filters.empty()) {
    columns.push_back(join(plan.filters, " AND ",
                           [&](const Filter& filter) { return filter_sql(filter, parameter); }));
  }
  return fmt::format("SELECT {} FROM {} {}", join(columns, ", "), table_sql(plan),
                     condition_sql(plan, by));
}

RawValue raw_of(const Filter::Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return RawValue::of_integer(*integer);
  if (const auto* real = std::get_if<double>(&value)) return RawValue::of_real(*real);
  return RawValue::of_text(std::get<std::string>(value));
}

}  // namespace

std::string table_sql(const TablePlan& plan) { return "main." + quote_name(plan.source.name); }

std::string key_sql(const TablePlan& plan) {
  return join(plan.key, ", ",
              [&](size_t column) { return quote_name(plan.columns[column].source_name); });
}

SourceRows::SourceRows(Snapshot& snapshot, const TablePlan& plan, By by)
    : values(plan.columns.size()),
      plan_(plan),
      rowid_place_(rowid_place(plan)),
      selects_rowid_(selects_rowid(plan)),
      statement_(snapshot, select_sql(plan, by), Statement::kKept) {
  for (size_t i = 0; i < plan.columns.size(); ++i) {
    if (!plan.columns[i].source_name.empty()) places_.push_back(i);
  }
  int parameter = first_filter_parameter(plan);
  for (const Filter& filter : plan.filters) {
    for (const Filter::Value& value : filter.values) statement_.bind(parameter++, raw_of(value));
  }
}

void SourceRows::seek(const RowidSpan& range) {
  statement_.reset();
  if (plan_.source.rowid_name.empty()) return;
  statement_.bind(1, range.lowest()).bind(2, range.highest());
}

bool SourceRows::next() {
  if (!statement_.step()) return false;
  int column = 0;
  for (const size_t place : places_) statement_.read_column(column++, values[place]);
  if (rowid_place_) rowid = values[*rowid_place_].integer;
  if (selects_rowid_) rowid = statement_.column(column++).integer;
  selected = plan_.filters.empty() || statement_.column(column).integer != 0;
  key.clear();
  for (const size_t place : plan_.key) append_key_part(key, values[place]);
  return true;
}

bool SourceRows::find(std::string_view wanted) {
  statement_.reset();
  int parameter = 0;
  for (const RawValue& part : key_parts(wanted)) statement_.bind(++parameter, part);
  while (next()) {
    if (key == wanted) return true;
  }
  return false;
}

std::string key_of(const Statement& row, const TablePlan& plan) {
  std::string key;
  for (size_t part = 0; part < plan.key.size(); ++part) {
    append_key_part(key, row.column(static_cast<int>(part)));
  }
  return key;
}

std::optional<RowPosition> last_row(Snapshot& snapshot, const TablePlan& plan,
                                    std::optional<int64_t> at_most) {
  if (plan.source.rowid_name.empty()) return std::nullopt;
  Statement row(snapshot,
                fmt::format("SELECT {0}, {1} FROM {2} WHERE {1} <= ?1 ORDER BY {1} DESC LIMIT 1",
                            key_sql(plan), quote_name(plan.source.rowid_name), table_sql(plan)),
                Statement::kKept);
  if (!row.bind(1, RowidSpan{.last = at_most}.highest()).step()) return std::nullopt;
  return RowPosition{row.column(static_cast<int>(plan.key.size())).integer, key_of(row, plan)};
}

std::optional<int64_t> estimate_rows(Snapshot& snapshot, const TablePlan& plan) {
  if (plan.source.rowid_name.empty()) return std::nullopt;
  Statement span(
      snapshot,
      fmt::format(
          "SELECT CAST((SELECT max({0}) FROM {1}) - (SELECT min({0}) FROM {1}) + 1 AS INTEGER)",
          quote_name(plan.source.rowid_name), table_sql(plan)));
  span.step();
  return span.column(0).integer;
}

}  // namespace pgsink
