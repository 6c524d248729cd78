#include "fdw/index_search.h"

#include <algorithm>

#include "base/quote.h"

namespace pgsink::scan {
namespace {

// SQLite limits the depth of an expression to 1000.
constexpr size_t kMostTerms = 400;
// If a view has no index to use, it evaluates every term for every row.
constexpr size_t kMostViewTerms = 32;

bool is_selective(const ColumnFilter& filter) {
  return filter.type != Type::Jsonb &&
         std::ranges::any_of(filter.conditions, scan_test_is_selective, &Condition::test);
}

const ColumnFilter* selective_filter(const ScanRequest& request, const Filters& filters,
                                     std::string_view column) {
  for (const ColumnFilter& filter : filters) {
    const bool is_on_column = same_name(request.columns[filter.column].source_name, column);
    if (is_on_column && is_selective(filter)) return &filter;
  }
  return nullptr;
}

template <typename AppendTerm>
void where_any(SqlQuery& query, size_t terms, const AppendTerm& append_term) {
  query.where().append(terms == 0 ? "(0" : "(");
  for (size_t term = 0; term < terms; ++term) {
    query.append(term == 0 ? "" : " OR ");
    append_term(term);
  }
  query.append(")");
}

}  // namespace

std::vector<IndexSearch> IndexSearch::all(Table& table, const ScanRequest& request,
                                          const Filters& filters) {
  std::vector<IndexSearch> searches;
  if (filters.empty()) return searches;
  for (const Index& index : table.indexes()) {
    if (selective_filter(request, filters, index.columns.front().name) == nullptr) continue;
    searches.push_back({table, index, request, filters});
  }
  std::stable_sort(searches.begin(), searches.end(),
                   [](const IndexSearch& a, const IndexSearch& b) { return a.score_ > b.score_; });
  return searches;
}

// An index orders a column only within equal values of those before it.
IndexSearch::IndexSearch(Table& table, const Index& index, const ScanRequest& request,
                         const Filters& filters)
    : table_(&table), index_(&index), request_(&request), filters_(&filters) {
  for (const IndexColumn& column : index.columns) {
    const ColumnFilter* filter = selective_filter(request, filters, column.name);
    if (filter == nullptr) return;
    auto ranges = stored_ranges(*filter, table.affinity(column.name), table.snapshot().is_utf8());
    if (!ranges || (!ranges_.empty() && combinations() * ranges->size() > kMostTerms)) return;
    ranges_.push_back(std::move(*ranges));
    ++score_;
    if (filter->find(SCAN_EQUAL) == nullptr || is_time(filter->type)) return;
    ++score_;
  }
  if (index.unique) score_ *= 10;
}

size_t IndexSearch::combinations() const {
  size_t count = 1;
  for (const auto& ranges : ranges_) count *= ranges.size();
  return count;
}

void IndexSearch::append_combination(SqlQuery& query, size_t combination) const {
  for (size_t i = 0; i < ranges_.size(); ++i) {
    const IndexColumn& column = index_->columns[i];
    query.append(i == 0 ? "" : " AND ");
    query.append_range(column.name, column.collation, ranges_[i][combination % ranges_[i].size()]);
    combination /= ranges_[i].size();
  }
}

SqlQuery IndexSearch::query(size_t combination) const {
  SqlQuery query("SELECT " + table_->sql_rowid() + " FROM " + table_->sql_name() + " INDEXED BY " +
                 quote_name(index_->name));
  if (!ranges_.empty()) append_combination(query.where(), combination);
  for (const ColumnFilter& filter : *filters_) {
    const std::string& column = request_->columns[filter.column].source_name;
    if (index_->holds(column) || table_->is_rowid(column)) query.where_kept(column, filter);
  }
  return query;
}

std::optional<RowidSet> IndexSearch::find_rowids(QueryRunner& runner, size_t most) const {
  std::vector<int64_t> rowids;
  for (size_t combination = 0; combination < combinations(); ++combination) {
    Statement& search = runner.start(query(combination));
    while (rowids.size() <= most && search.step()) rowids.push_back(search.column(0).integer);
    search.reset();
    if (rowids.size() > most) return std::nullopt;
  }
  return RowidSet::of(std::move(rowids));
}

bool IndexSearch::fits_in_query() const { return combinations() <= kMostTerms; }

void IndexSearch::add_to(SqlQuery& query) const {
  if (ranges_.empty()) return;
  where_any(query, combinations(), [&](size_t term) { append_combination(query, term); });
}

void add_view_ranges(SqlQuery& query, Table& view, const ScanRequest& request,
                     const Filters& filters) {
  for (const ColumnFilter& filter : filters) {
    if (!is_selective(filter)) continue;
    const auto ranges = stored_ranges(filter, Affinity::Unknown, view.snapshot().is_utf8());
    if (!ranges || ranges->size() > kMostViewTerms) continue;
    // The column's own collation could be one that only its application has.
    where_any(query, ranges->size(), [&](size_t term) {
      query.append_range(request.columns[filter.column].source_name, "BINARY", (*ranges)[term]);
    });
  }
}

}  // namespace pgsink::scan
