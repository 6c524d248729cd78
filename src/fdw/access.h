#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fdw/index_search.h"

namespace pgsink::scan {

// How one run of a scan gets at its rows.
struct Access {
  SqlQuery query;
  // If set, the query runs over these ranges, so rows come in rowid order. Otherwise it runs once.
  std::optional<RowidSet> rowids;
  // More rowids, which are narrowed down only if the query gets that far.
  std::optional<RowidSet> postponed;
};

// Chooses between the rowid, the indexes and a full scan. It does so for each run and by trying,
// since the values decide, and a file rarely has statistics.
class AccessPlanner {
 public:
  AccessPlanner(Table& table, const ScanRequest& request);

  // May add a filter that ScanRequest::top implies. The result points into `filters`.
  Access choose(Filters& filters);
  RowidSet narrow(const RowidSet& rowids, const Filters& filters);

  // For EXPLAIN: the likely queries, of which the last returns the rows. Runs none of them.
  std::vector<std::string> describe(const Filters& filters);

  // The columns that the query selects after the request's, to tell rows apart.
  const std::vector<std::string>& locators() const { return locators_; }
  bool descending() const { return request_.order && request_.order->descending; }
  uint64_t pages() const { return pages_; }

 private:
  using Searches = std::vector<IndexSearch>;

  bool reads_ranges() const;
  RowidSet allowed_rowids(const Filters& filters);
  std::optional<RowidSet> search(const Searches& searches, size_t most);
  const Index* covering_index(const Searches& searches, const RowidSet& rowids);
  bool covers(const Index& index) const;

  SqlQuery range_query(const Filters& filters) const;
  SqlQuery single_query(const Filters& filters, const Searches& searches, const Index* index);

  Table& table_;
  const ScanRequest& request_;
  QueryRunner runner_;
  std::vector<std::string> locators_;
  std::string select_;
  ColumnFilter order_key_;
  uint64_t pages_ = 0;
};

}  // namespace pgsink::scan
