#include "fdw/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "source/sqlite/reflect.h"
#include "source/sqlite/statement.h"
#include "values/ascii.h"

namespace pgsink::scan {
namespace {

constexpr const char* kDriftHint = "pgsink_doctor() gives the statement that mends the table.";

// Rows of a wide table are a page each, so counting more of them would slow a point lookup.
constexpr int64_t kDensitySample = 16;
constexpr int64_t kCountedRows = 1000;
constexpr double kGuessedRowBytes = 200;

std::optional<Index> read_index(Snapshot& snapshot, std::string name, bool unique) {
  Statement columns(snapshot, "PRAGMA index_xinfo(" + quote_name(name) + ")");
  Index index{std::move(name), unique};
  while (columns.step() && columns.column(5).integer != 0) {
    if (!ascii::is_one_of(columns.text(4), {"binary", "nocase", "rtrim"})) return std::nullopt;
    index.columns.push_back({columns.text(2), columns.text(4)});
  }
  return index;
}

int64_t query_integer(Snapshot& snapshot, const std::string& sql) {
  Statement query(snapshot, sql);
  query.step();
  return query.column(0).integer;
}

}  // namespace

bool Index::holds(std::string_view column) const {
  return std::any_of(columns.begin(), columns.end(),
                     [column](const IndexColumn& own) { return same_name(own.name, column); });
}

Table::Table(Snapshot& snapshot, const ScanRequest& request)
    : snapshot_(snapshot),
      foreign_name_(request.name),
      refused_is_null_(request.refused_is_null),
      schema_(reflect(snapshot)),
      definition_(schema_->find(request.source_name)) {
  if (definition_ == nullptr) {
    throw Error(sqlstate::kUndefinedTable,
                fmt::format(R"(foreign table "{}" reads table "{}", which "{}" does not have)",
                            request.name, request.source_name, snapshot.path()),
                kDriftHint);
  }
  if (!definition_->unreadable.empty()) {
    throw Error(sqlstate::kDataException,
                fmt::format(R"(foreign table "{}" cannot read "{}": {})", request.name,
                            request.source_name, definition_->unreadable),
                "Mend its definition in the SQLite file, or drop the foreign table.");
  }
}

bool Table::has_rowids() const {
  return definition_->form == SourceTable::Form::Table && !definition_->rowid_name.empty();
}

bool Table::is_rowid(std::string_view column) const {
  if (!has_rowids()) return false;
  if (definition_->find(column) != nullptr) return same_name(column, definition_->rowid_name);
  return has_column(*definition_, column);
}

void Table::require(const ScanColumn& column) const {
  if (has_column(*definition_, column.source_name)) return;
  throw Error(sqlstate::kUndefinedColumn,
              fmt::format(R"(foreign table "{}" reads column "{}", which table "{}" does not have)",
                          foreign_name_, column.source_name, definition_->name),
              kDriftHint);
}

// A view takes its declarations from the first arm of a UNION, whatever the others hold.
Affinity Table::affinity(std::string_view column) const {
  const SourceColumn* found = definition_->find(column);
  return found == nullptr || is_view() ? Affinity::Unknown : affinity_of(found->declared_type);
}

ScanLookup Table::lookup(const ScanColumn& column) {
  if (is_rowid(column.source_name)) {
    if (!is_integer(column.type)) return SCAN_LOOKUP_NONE;
    // An id too large for its type would be a NULL in the wrong place of the order.
    return column.type == Type::Int8 || !refused_is_null_ ? SCAN_LOOKUP_ROWID : SCAN_LOOKUP_UNIQUE;
  }
  const bool spelled_as_text = affinity(column.source_name) == Affinity::Text;
  if (!is_string(column.type) && !is_time(column.type) && spelled_as_text) return SCAN_LOOKUP_NONE;
  ScanLookup best = SCAN_LOOKUP_NONE;
  for (const Index& index : indexes()) {
    if (!same_name(index.columns.front().name, column.source_name)) continue;
    const bool unique = index.unique && index.columns.size() == 1;
    best = std::max(best, unique ? SCAN_LOOKUP_UNIQUE : SCAN_LOOKUP_INDEX);
  }
  return best;
}

const std::vector<Index>& Table::indexes() {
  if (indexes_) return *indexes_;
  std::vector<Index> indexes;
  Statement list(snapshot_, "PRAGMA index_list(" + sql_name() + ")");
  while (list.step()) {
    if (list.column(4).integer != 0) continue;  // partial
    auto index = read_index(snapshot_, list.text(1), list.column(2).integer != 0);
    if (index) indexes.push_back(std::move(*index));
  }
  return indexes_.emplace(std::move(indexes));
}

const Index* Table::index_on(std::string_view column) {
  for (const Index& index : indexes()) {
    if (same_name(index.columns.front().name, column)) return &index;
  }
  return nullptr;
}

std::optional<std::pair<int64_t, int64_t>> Table::integer_ends(const std::string& expression) {
  Statement ends(snapshot_,
                 fmt::format("SELECT (SELECT min({0}) FROM {1}), (SELECT max({0}) FROM {1})",
                             expression, sql_name()));
  ends.step();
  const RawValue least = ends.column(0);
  const RawValue greatest = ends.column(1);
  if (least.storage != Storage::Integer || greatest.storage != Storage::Integer) return {};
  return std::pair(least.integer, greatest.integer);
}

const RowidSet& Table::rowids() {
  if (rowids_) return *rowids_;
  const auto ends = integer_ends(sql_rowid());
  return rowids_.emplace(ends ? RowidSet(ends->first, ends->second) : RowidSet());
}

RowEstimate Table::estimate_rows() {
  if (definition_->form != SourceTable::Form::Table) return {kCountedRows, true};
  if (!rows_) rows_ = has_rowids() ? estimate_from_rowids() : estimate_from_pages();
  return *rows_;
}

// Takes the rowids to be as dense throughout as at the newest end, within what the file can hold.
RowEstimate Table::estimate_from_rowids() {
  Statement newest(snapshot_,
                   fmt::format("SELECT count(*), 1.0 + (max(r) - min(r)) FROM (SELECT {} AS r "
                               "FROM {} NOT INDEXED ORDER BY 1 DESC LIMIT {})",
                               sql_rowid(), sql_name(), kDensitySample));
  newest.step();
  const auto sampled = static_cast<double>(newest.column(0).integer);
  if (sampled < kDensitySample) return {sampled};
  const double spread = rowids().size() * sampled / std::max(newest.column(1).real, sampled);
  constexpr double kSmallestRowBytes = 8;
  if (spread > file_bytes() / kSmallestRowBytes) return estimate_from_pages();
  return {spread, spread != rowids().size()};
}

RowEstimate Table::estimate_from_pages() {
  const auto counted = static_cast<double>(query_integer(
      snapshot_,
      fmt::format("SELECT count(*) FROM (SELECT 1 FROM {} LIMIT {})", sql_name(), kCountedRows)));
  if (counted < kCountedRows) return {counted};
  return {std::max(counted, file_bytes() / kGuessedRowBytes), true};
}

double Table::file_bytes() {
  return static_cast<double>(query_integer(snapshot_, "PRAGMA page_count") *
                             query_integer(snapshot_, "PRAGMA page_size"));
}

std::string Table::sql_name() const { return quote_name(definition_->name); }

std::string Table::sql_rowid() const { return quote_name(definition_->rowid_name); }

bool has_column(const SourceTable& table, std::string_view column) {
  return table.find(column) != nullptr ||
         (!table.rowid_name.empty() && ascii::is_one_of(column, {"rowid", "_rowid_", "oid"}));
}

}  // namespace pgsink::scan
