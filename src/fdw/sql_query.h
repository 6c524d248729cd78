#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fdw/filter.h"
#include "fdw/stored_range.h"
#include "source/sqlite/statement.h"

namespace pgsink::scan {

// A query for SQLite. Values are always parameters, and filters must outlive its run.
class SqlQuery {
 public:
  using Parameter = std::variant<StoredValue, const ColumnFilter*>;

  explicit SqlQuery(std::string start) : text_(std::move(start)) {}

  SqlQuery& append(std::string_view sql, std::initializer_list<Parameter> parameters = {});

  // Starts the next condition.
  SqlQuery& where();

  void append_range(std::string_view column, std::string_view collation, const StoredRange& range);

  // Has SQLite call the filter, so that it loads no other column of a row that fails.
  void where_kept(std::string_view column, const ColumnFilter& filter);
  void where_kept(const ScanRequest& request, const Filters& filters);

  // By the value converted to the filter's type, which must be an integer.
  void order_by_converted(std::string_view column, const ColumnFilter& filter,
                          const Ordering& order);

  const std::string& text() const { return text_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  std::string text_;
  std::vector<Parameter> parameters_;
  bool has_where_ = false;
};

// Adds the functions that these queries call, and lets them read any view.
void add_scan_functions(Snapshot& snapshot);

// Runs one query after another.
class QueryRunner {
 public:
  explicit QueryRunner(Snapshot& snapshot) : snapshot_(snapshot) {}

  // Bound, and before its first row. It lasts until the next call.
  Statement& start(const SqlQuery& query);

  // How many pages the connection has looked at so far, from its cache or not.
  uint32_t pages_seen() const;

 private:
  Snapshot& snapshot_;
  std::optional<Statement> statement_;
};

}  // namespace pgsink::scan
