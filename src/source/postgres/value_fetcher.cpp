#include "source/postgres/value_fetcher.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "source/postgres/retry.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

// Beyond this many rows and a twentieth of the table, reading all of it is quicker.
constexpr int64_t kFewFetches = 10'000;

}  // namespace

bool ValueFetcher::fetch(const std::vector<size_t>& wanted, uint32_t xid, Cells& row) {
  const SourceRelation& table = captured_.source;
  if (table.history.gone_by != 0 || ++fetches_ > kFewFetches + table.estimated_rows / 20) {
    throw MustCompare(captured_);
  }
  if (std::exchange(visible_xid_, xid) != xid) await_visible(source_, xid);
  const auto value = [&](size_t cell) {
    return fmt::format("num_nulls({0}), {0}", quote_name(captured_.reads[cell].attribute.name));
  };
  const auto matches = [&](const std::string& column) {
    const Cell& cell = row[captured_.cell_of(column)];
    if (cell.form != Cell::Form::Text) throw MustCompare(captured_);
    return fmt::format("{} = {}", quote_name(column), quote_literal(cell.bytes));
  };
  std::vector<Record> rows;
  altered_if_it_fails(table.name, [&] {
    rows = source_.query(fmt::format("SELECT {} FROM {} WHERE {}", join(wanted, ", ", value),
                                     table.alone(), join(table.key, " AND ", matches)));
  });
  if (rows.size() != 1) return false;
  fetched_.push_front(std::move(rows[0]));
  // One change takes at most two calls, and needs the values of both.
  fetched_.resize(2);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Record& found = fetched_.front();
    row[wanted[i]] =
        found.integer(2 * i) == 0 ? Cell{Cell::Form::Text, found.text(2 * i + 1)} : Cell();
  }
  return true;
}

}  // namespace pgsink::postgres
