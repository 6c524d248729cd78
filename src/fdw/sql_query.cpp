#include "fdw/sql_query.h"

#include <stdexcept>

#include "base/quote.h"
#include "source/sqlite/connection_rules.h"
#include "values/convert.h"

namespace pgsink::scan {
namespace {

constexpr const char* kFilterTag = "pgsink";

// SQL cannot forge a pointer, and DIRECTONLY keeps the file's own views from making the call.
template <bool Utf8, void (*Body)(sqlite3_context*, const ColumnFilter&, const RawValue&)>
void call_with_filter(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) noexcept {
  void* filter = sqlite3_get_auxdata(context, 1);  // spares comparing the tag for every row
  if (filter == nullptr) {
    filter = sqlite3_value_pointer(arguments[1], kFilterTag);
    sqlite3_set_auxdata(context, 1, filter, nullptr);
  }
  try {
    Body(context, *static_cast<const ColumnFilter*>(filter), raw_value(arguments[0], Utf8));
  } catch (const std::length_error&) {
    sqlite3_result_error_toobig(context);
  } catch (const std::exception&) {
    sqlite3_result_error_nomem(context);
  }
}

void keeps(sqlite3_context* context, const ColumnFilter& filter, const RawValue& value) {
  sqlite3_result_int(context, filter.keeps(value) ? 1 : 0);
}

void converted(sqlite3_context* context, const ColumnFilter& filter, const RawValue& value) {
  Arena arena;
  const Converted result = convert(value, filter.type, arena);
  if (!result.is_null) sqlite3_result_int64(context, static_cast<int64_t>(result.datum));
}

}  // namespace

SqlQuery& SqlQuery::append(std::string_view sql, std::initializer_list<Parameter> parameters) {
  text_ += sql;
  parameters_.insert(parameters_.end(), parameters);
  return *this;
}

SqlQuery& SqlQuery::where() {
  return append(std::exchange(has_where_, true) ? " AND " : " WHERE ");
}

void SqlQuery::append_range(std::string_view column, std::string_view collation,
                            const StoredRange& range) {
  // SQLite expects an open range to hold much of the table, and would rather scan it all.
  if (range.form == StoredRange::Form::From) append("likelihood(");
  append(quote_name(column));
  append(" COLLATE ").append(collation);
  switch (range.form) {
    case StoredRange::Form::Null:
      append(" IS NULL");
      break;
    case StoredRange::Form::Point:
      append(" = ?", {range.low});
      break;
    case StoredRange::Form::Between:
      append(" BETWEEN ? AND ?", {range.low, range.high});
      break;
    case StoredRange::Form::From:
      append(" >= ?, 0.0001)", {range.low});
      break;
  }
}

void SqlQuery::where_kept(std::string_view column, const ColumnFilter& filter) {
  where().append("pgsink_keeps(").append(quote_name(column)).append(", ?)", {&filter});
}

void SqlQuery::where_kept(const ScanRequest& request, const Filters& filters) {
  for (const ColumnFilter& filter : filters) {
    where_kept(request.columns[filter.column].source_name, filter);
  }
}

void SqlQuery::order_by_converted(std::string_view column, const ColumnFilter& filter,
                                  const Ordering& order) {
  append(" ORDER BY pgsink_converted(").append(quote_name(column)).append(", ?)", {&filter});
  append(order.descending ? " DESC" : "")
      .append(order.nulls_first ? " NULLS FIRST" : " NULLS LAST");
}

void add_scan_functions(Snapshot& snapshot) {
  // A scan checks that its columns exist, so none of its own names can pass for a string.
  accept_quoted_strings(snapshot.handle(), true);
  const auto add = [&snapshot](const char* name, auto* function) {
    const int code =
        sqlite3_create_function(snapshot.handle(), name, 2, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                nullptr, function, nullptr, nullptr);
    if (code != SQLITE_OK) snapshot.fail(code);
  };
  add("pgsink_keeps",
      snapshot.is_utf8() ? call_with_filter<true, keeps> : call_with_filter<false, keeps>);
  add("pgsink_converted", call_with_filter<false, converted>);
}

Statement& QueryRunner::start(const SqlQuery& query) {
  Statement& statement = statement_.emplace(snapshot_, query.text(), Statement::kKept);
  int number = 0;
  for (const SqlQuery::Parameter& parameter : query.parameters()) {
    if (const auto* value = std::get_if<StoredValue>(&parameter)) {
      statement.bind(++number, value->raw());
    } else {
      auto* filter = const_cast<ColumnFilter*>(std::get<const ColumnFilter*>(parameter));
      sqlite3_bind_pointer(statement.handle(), ++number, filter, kFilterTag, nullptr);
    }
  }
  return statement;
}

uint32_t QueryRunner::pages_seen() const {
  uint32_t pages = 0;
  for (const int counter : {SQLITE_DBSTATUS_CACHE_HIT, SQLITE_DBSTATUS_CACHE_MISS}) {
    int count = 0;
    int highest = 0;
    sqlite3_db_status(snapshot_.handle(), counter, &count, &highest, 0);
    pages += static_cast<uint32_t>(count);
  }
  return pages;
}

}  // namespace pgsink::scan
