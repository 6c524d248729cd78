#include "fdw/table_scan.h"

#include <fmt/core.h>

#include "base/interrupt.h"
#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "values/convert.h"

namespace pgsink::scan {
namespace {

// Batches start small and grow, since a query may stop at any row.
constexpr size_t kFirstRows = 64;

size_t first_rows(const ScanRequest& request) {
  return request.rows_wanted > 0 ? std::min(request.rows_wanted, ScanBatch::kRows) : kFirstRows;
}

// An excluded column must not get out through a message.
bool shows_key(const Settings& server, const SourceTable& table) {
  const ImportPlans plans = make_import_plans(server, {{table}});
  return std::ranges::all_of(table.primary_key, [&](const std::string& column) {
    return column_index(plans.tables.front().columns, column).has_value();
  });
}

}  // namespace

TableScan::TableScan(Source& source, const ScanRequest& request)
    : source_(source),
      request_(request),
      table_(source.snapshot(), request),
      planner_(table_, request),
      reader_(source.snapshot(), request),
      ranges_(reader_, request.columns.size(), planner_.descending()),
      single_batch_(request.columns.size()) {}

void TableScan::start(Filters filters) {
  dismiss_helper();
  batch_ = nullptr;
  rows_before_batch_ = 0;
  filters_ = std::move(filters);
  access_ = planner_.choose(filters_);
  reader_.start(access_->query);
  single_batch_rows_ = first_rows(request_);
  if (access_->rowids) ranges_.start(std::move(*access_->rowids), first_rows(request_));
}

const ScanBatch* TableScan::next() {
  if (batch_ != nullptr && batch_->failure) std::rethrow_exception(batch_->failure);
  if (interrupt_pending()) throw interrupted_error();
  if (batch_ != nullptr) rows_before_batch_ += batch_->size();
  batch_ = nullptr;
  batch_ = access_->rowids ? read_ranges() : read_single_query();
  table_.snapshot().require_intact();
  if (batch_ != nullptr) pages_ += batch_->pages;
  return batch_;
}

const ScanBatch* TableScan::read_ranges() {
  if (!has_helper_ && ranges_.wants_helper()) enlist_helper();
  if (const ScanBatch* batch = ranges_.next()) return batch;
  dismiss_helper();
  if (!access_->postponed) return nullptr;
  ranges_.start(planner_.narrow(*access_->postponed, filters_), first_rows(request_));
  access_->postponed.reset();
  return ranges_.next();
}

const ScanBatch* TableScan::read_single_query() {
  if (single_batch_rows_ == 0) return nullptr;
  const bool more = reader_.read(single_batch_rows_, single_batch_);
  single_batch_rows_ = more ? std::min(4 * single_batch_rows_, ScanBatch::kRows) : 0;
  return &single_batch_;
}

void TableScan::enlist_helper() {
  Snapshot* twin = source_.borrow_twin();
  if (twin == nullptr) return;
  has_helper_ = true;
  if (!twin_reader_) {
    table_.snapshot().shrink_cache();
    twin->shrink_cache();
    twin_reader_.emplace(*twin, request_);
  }
  twin_reader_->start(access_->query);
  ranges_.add_helper(*twin_reader_);
}

void TableScan::dismiss_helper() {
  if (!std::exchange(has_helper_, false)) return;
  ranges_.dismiss_helper();
  source_.return_twin();
}

int64_t TableScan::count() {
  Statement count(table_.snapshot(), count_query());
  count.step();
  table_.snapshot().require_intact();
  return count.column(0).integer;
}

std::string TableScan::describe_row(size_t row) {
  const std::vector<std::string>& locators = planner_.locators();
  const std::vector<std::string>& key = table_.definition().primary_key;
  const bool key_is_shown = shows_key(request_.server, table_.definition());
  const bool locates_by_key = !table_.has_rowids() || table_.definition().key_is_rowid;
  if (locators.empty() || (locates_by_key && !key_is_shown)) {
    return std::to_string(rows_before_batch_ + row + 1);
  }
  const auto equation = [](const std::string& name, const RawValue& value) {
    return name + " = " + pgsink::describe(value);
  };
  const RawValue* located = &batch_->locators[row * locators.size()];
  if (locates_by_key || key.empty() || !key_is_shown) {
    return join(locators, " and ", [&](const auto& name) { return equation(name, *located++); });
  }
  // A user knows a row by its primary key. The scan read only the rowid, so the key is looked up.
  Statement parts(table_.snapshot(),
                  fmt::format("SELECT {} FROM {} WHERE {} = ?", join(key, ", ", quote_name),
                              table_.sql_name(), table_.sql_rowid()));
  parts.bind(1, *located).step();
  int part = 0;
  return join(key, " and ", [&](const auto& name) { return equation(name, parts.column(part++)); });
}

}  // namespace pgsink::scan
