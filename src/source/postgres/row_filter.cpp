#include "source/postgres/row_filter.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "sink/column_type.h"
#include "sink/query.h"
#include "source/postgres/text_repair.h"

namespace pgsink::postgres {
namespace {

using Op = Filter::Op;

std::vector<uint32_t> subject_types(const TablePlan& plan) {
  std::vector<uint32_t> types(1 + plan.filters.size(), type_oid(Type::Text));
  types[0] = type_oid(Type::Int8);
  return types;
}

std::string literal(const Filter& filter, const Filter::Value& value, const Attribute& column) {
  if (filter.compares_instants) return quote_literal(format_rfc3339(std::get<int64_t>(value)));
  const std::string text = std::visit([](const auto& v) { return fmt::format("{}", v); }, value);
  // An integer column may be compared with a fraction, and a real must be compared as a real.
  const bool widens = column.numeric && is_integer(type_for_oid(column.scalar));
  return quote_literal(text) + (widens && filter.op != Op::Like ? "::numeric" : "");
}

std::string condition(const Filter& filter, const Attribute& column, size_t number) {
  // In the order of Filter::Op. Text compares by bytes, and `like` works as in SQLite.
  constexpr std::string_view kTests[] = {"= {}",      "<> {}",        "< {}",
                                         "<= {}",     "> {}",         ">= {}",
                                         "IN ({})",   "NOT IN ({})",  "ILIKE {} ESCAPE ''",
                                         "IS NULL{}", "IS NOT NULL{}"};
  std::string subject = fmt::format("(c{} COLLATE \"C\")", number);
  if (filter.compares_instants) {
    subject += "::timestamptz";
  } else if (filter.op != Op::Like) {
    subject += "::" + ColumnType::parse(column.stand_in).name();
  }
  const std::string values =
      join(filter.values, ", ", [&](const auto& value) { return literal(filter, value, column); });
  return fmt::format("coalesce({} {}, {})", subject,
                     fmt::format(fmt::runtime(kTests[static_cast<size_t>(filter.op)]), values),
                     filter.null_passes);
}

}  // namespace

RowFilter::RowFilter(const CapturedTable& captured)
    : captured_(captured), subjects_(subject_types(captured.plan)) {
  std::vector<std::string> conditions;
  for (const Filter& filter : captured.plan.filters) {
    cells_.push_back(captured.cell_of(filter.column));
    conditions.push_back(condition(filter, captured.reads[cells_.back()].attribute, cells_.size()));
  }
  sql_ = fmt::format("SELECT c0 FROM pgsink_rows WHERE NOT ({})", join(conditions, " AND "));
}

void RowFilter::add(const Cells& cells, size_t number) {
  if (!is_active()) return;
  const size_t row = subjects_.add();
  subjects_.set(row, 0, number);
  for (size_t i = 0; i < cells_.size(); ++i) {
    const Cell& cell = cells[cells_[i]];
    if (cell.form == Cell::Form::Null) continue;
    const std::string_view text = valid_text(captured_, cells_[i], cell.bytes, subjects_.arena);
    subjects_.set(row, i + 1, varlena_datum(text, subjects_.arena));
  }
}

std::vector<size_t> RowFilter::take_rejected() {
  std::vector<size_t> rejected;
  if (!is_active()) return rejected;
  Query(sql_).rows(subjects_.all()).run([&](RowView row) {
    rejected.push_back(static_cast<size_t>(row.integer(0)));
  });
  subjects_.clear();
  return rejected;
}

}  // namespace pgsink::postgres
