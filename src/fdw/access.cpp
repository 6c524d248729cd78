#include "fdw/access.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "fdw/cutoff.h"

namespace pgsink::scan {
namespace {

// So few rows are fetched in about a millisecond, and no other way is worth weighing.
constexpr size_t kFewRows = 1000;
// Fetching these takes less than preparing a search.
constexpr size_t kHandful = 16;
constexpr size_t kMostRowids = size_t{2} << 20;
constexpr size_t kLimitGrowth = 16;
// Under a LIMIT, this many rows are scanned for each one wanted before an index is searched. That
// is enough for a common value.
constexpr uint64_t kLeadIn = 256;

// What to select for a column that is filtered on but not returned. A filter lets a refused value
// through so that reading it raises the error, and so the column must be read. That never happens
// to a string or to JSON stored as text, for which NULL saves the work.
std::string tested_column_sql(const ScanColumn& column) {
  if (is_string(column.type)) return "NULL";
  const std::string name = quote_name(column.source_name);
  return column.type == Type::Jsonb ? fmt::format("iif(typeof({0}) = 'text', NULL, {0})", name)
                                    : name;
}

}  // namespace

AccessPlanner::AccessPlanner(Table& table, const ScanRequest& request)
    : table_(table), request_(request), runner_(table.snapshot()) {
  const SourceTable& definition = table.definition();
  locators_ =
      definition.rowid_name.empty() ? definition.primary_key : std::vector{definition.rowid_name};
  std::vector<std::string> list;
  for (const ScanColumn& column : request.columns) {
    table.require(column);
    const bool is_returned = &column < request.columns.data() + request.returned;
    list.push_back(is_returned ? quote_name(column.source_name) : tested_column_sql(column));
  }
  for (const std::string& locator : locators_) list.push_back(quote_name(locator));
  select_ = "SELECT " + (list.empty() ? "NULL" : join(list, ", ")) + " FROM " + table.sql_name();
  if (request.order) order_key_.type = request.columns[request.order->column].type;
}

// A prepared statement can outlive the table definition that let it promise an order.
bool AccessPlanner::reads_ranges() const {
  return table_.has_rowids() &&
         (!request_.order || table_.is_rowid(request_.columns[request_.order->column].source_name));
}

Access AccessPlanner::choose(Filters& filters) {
  if (!reads_ranges()) {
    return {single_query(filters, IndexSearch::all(table_, request_, filters), nullptr)};
  }
  RowidSet rowids = allowed_rowids(filters);
  if (!rowids.has_more_than(kHandful)) return {range_query(filters), std::move(rowids)};

  Searches searches = IndexSearch::all(table_, request_, filters);
  const Index* covering = covering_index(searches, rowids);
  const bool has_choice = searches.size() > 1 || request_.top || request_.rows_wanted > 0;
  if (covering == nullptr ? has_choice : searches.size() > 1) {
    if (const auto few = search(searches, kFewRows)) {
      return {range_query(filters), few->intersect(rowids)};
    }
  }
  if (request_.top && add_cutoff(filters, table_, request_, runner_)) {
    rowids = allowed_rowids(filters);
    searches = IndexSearch::all(table_, request_, filters);
    covering = covering_index(searches, rowids);
  }
  if (covering != nullptr) return {single_query(filters, searches, covering)};
  if (request_.rows_wanted == 0 || searches.empty()) {
    return {range_query(filters), narrow(rowids, filters)};
  }
  RowidSet lead_in = rowids.take(request_.rows_wanted * kLeadIn, descending());
  return {range_query(filters), std::move(lead_in), std::move(rowids)};
}

RowidSet AccessPlanner::allowed_rowids(const Filters& filters) {
  std::optional<RowidSet> rowids;
  for (const ColumnFilter& filter : filters) {
    const bool is_on_rowid = table_.is_rowid(request_.columns[filter.column].source_name);
    if (!is_on_rowid || !is_integer(filter.type) || filter.keeps_null()) continue;
    RowidSet allowed(filter.bounds().low, filter.bounds().high);
    if (const Condition* equal = filter.find(SCAN_EQUAL)) {
      std::vector<int64_t> listed;
      for (const Key& key : equal->keys()) listed.push_back(key.number);
      return RowidSet::of(std::move(listed));
    }
    rowids = allowed.intersect(rowids.value_or(table_.rowids()));
  }
  return rowids ? *rowids : table_.rowids();
}

// Gives each index a little more work in turn, so a poor one costs little more than the best.
RowidSet AccessPlanner::narrow(const RowidSet& rowids, const Filters& filters) {
  const Searches searches = IndexSearch::all(table_, request_, filters);
  if (searches.empty() || rowids.empty()) return rowids;
  const double half = std::min(rowids.size(), table_.estimate_rows().rows) / 2;
  const auto limit = static_cast<size_t>(std::clamp<double>(half, kFewRows, kMostRowids));
  for (size_t most = searches.size() == 1 ? limit : kFewRows * kLimitGrowth;;
       most *= kLimitGrowth) {
    if (const auto found = search(searches, std::min(most, limit))) return found->intersect(rowids);
    if (most >= limit) return rowids;
  }
}

std::optional<RowidSet> AccessPlanner::search(const Searches& searches, size_t most) {
  const uint32_t pages_before = runner_.pages_seen();
  std::optional<RowidSet> found;
  for (auto next = searches.begin(); next != searches.end() && !found; ++next) {
    found = next->find_rowids(runner_, most);
  }
  pages_ += runner_.pages_seen() - pages_before;
  return found;
}

// An index that spares reading the table at all.
const Index* AccessPlanner::covering_index(const Searches& searches, const RowidSet& rowids) {
  if (request_.order || rowids.size() < table_.rowids().size()) return nullptr;
  for (const IndexSearch& search : searches) {
    if (covers(search.index()) && search.fits_in_query()) return &search.index();
  }
  if (!searches.empty()) return nullptr;
  const auto& indexes = table_.indexes();
  const auto found = std::find_if(indexes.begin(), indexes.end(),
                                  [this](const Index& index) { return covers(index); });
  return found == indexes.end() ? nullptr : &*found;
}

// Reals are always read in rowid order, as their sum depends on it.
bool AccessPlanner::covers(const Index& index) const {
  return std::all_of(
      request_.columns.begin(), request_.columns.end(), [&](const ScanColumn& column) {
        return !is_real(column.type) &&
               (index.holds(column.source_name) || table_.is_rowid(column.source_name));
      });
}

std::vector<std::string> AccessPlanner::describe(const Filters& filters) {
  const Searches searches = IndexSearch::all(table_, request_, filters);
  if (!reads_ranges()) return {single_query(filters, searches, nullptr).text()};
  const RowidSet rowids = allowed_rowids(filters);
  if (!rowids.has_more_than(kHandful)) return {range_query(filters).text()};
  if (const Index* covering = covering_index(searches, rowids)) {
    return {single_query(filters, searches, covering).text()};
  }
  std::vector<std::string> queries;
  for (const IndexSearch& search : searches) {
    for (size_t i = 0; i < search.combinations(); ++i) {
      std::string text = search.query(i).text();
      if (std::find(queries.begin(), queries.end(), text) == queries.end()) {
        queries.push_back(std::move(text));
      }
    }
  }
  queries.push_back(range_query(filters).text());
  return queries;
}

SqlQuery AccessPlanner::range_query(const Filters& filters) const {
  SqlQuery query(select_ + " NOT INDEXED");
  query.where()
      .append(table_.sql_rowid())
      .append(" BETWEEN ? AND ?", {StoredValue{}, StoredValue{}});
  query.where_kept(request_, filters);
  if (descending()) query.append(" ORDER BY ").append(table_.sql_rowid()).append(" DESC");
  return query;
}

SqlQuery AccessPlanner::single_query(const Filters& filters, const Searches& searches,
                                     const Index* index) {
  SqlQuery query(index == nullptr ? select_ : select_ + " INDEXED BY " + quote_name(index->name));
  const auto search = std::find_if(searches.begin(), searches.end(), [index](const IndexSearch& s) {
    return s.fits_in_query() && (index == nullptr || index == &s.index());
  });
  if (search != searches.end()) search->add_to(query);
  if (table_.is_view()) add_view_ranges(query, table_, request_, filters);
  query.where_kept(request_, filters);
  if (const auto& order = request_.order) {
    query.order_by_converted(request_.columns[order->column].source_name, order_key_, *order);
  }
  return query;
}

}  // namespace pgsink::scan
