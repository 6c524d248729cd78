#include "fdw/cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "fdw/foreign_table.h"
#include "fdw/value_types.h"
#include "store/server/boundary.h"

namespace pgsink::scan {
namespace {

ScanRequest planned_request(const PgsinkScanSetup& setup) {
  const PgsinkScanPlan& plan = setup.plan;
  ScanRequest request = request_for(setup.table);
  request.returned = static_cast<size_t>(plan.returned);
  request.rows_wanted = static_cast<size_t>(plan.rows_wanted);
  request.refused_is_null |= plan.tolerant;
  const Ordering order{static_cast<size_t>(plan.order_column), plan.descending, plan.nulls_first};
  if (plan.top_rows > 0) {
    request.top = {order, static_cast<size_t>(plan.top_rows)};
  } else if (plan.order_column >= 0) {
    request.order = order;
  }
  return request;
}

PeriodCache::Finder finder_of(PgsinkPeriods* periods) {
  return [periods](int64_t time) {
    PgsinkPeriod period{};
    check_host(pgsink_host_find_period(periods, time, &period));
    return PeriodCache::Period{period.first, period.last, period.value};
  };
}

}  // namespace

Cursor::Cursor(const PgsinkScanSetup& setup)
    : scope_(StatementScope::of(setup.snapshot)),
      request_(planned_request(setup)),
      source_(scope_->source(request_.server.database)),
      tolerant_(setup.plan.tolerant),
      group_memory_(setup.group_memory),
      shows_values_(setup.may_show_values),
      adapter_(setup, request_.refused_is_null || setup.plan.local_filters > 0),
      own_row_(std::vector<uint32_t>(std::max<size_t>(request_.returned, setup.output_count))) {
  for (int i = 0; i < setup.output_count; ++i) {
    outputs_.push_back({setup.outputs[i].kind, static_cast<size_t>(setup.outputs[i].column)});
    if (setup.periods[i] != nullptr) outputs_.back().periods.emplace(finder_of(setup.periods[i]));
  }
  if (!outputs_.empty()) aggregation_.emplace(request_, outputs_);
  if (setup.plan.is_large) source_.expect_large_scan();
}

TableScan& Cursor::scan() { return scan_ ? *scan_ : scan_.emplace(source_, request_); }

Filters Cursor::import_filters(const PgsinkConditions& conditions, Arena& arena) const {
  Filters filters;
  for (const PgsinkCondition& condition : std::span(conditions.items, conditions.count)) {
    std::vector<Key> keys;
    for (const Datum value : std::span(condition.values, condition.value_count)) {
      Key& key = keys.emplace_back(key_of(value, type_for_oid(condition.value_type)));
      if (!key.bytes.empty()) key.bytes = copy_to_arena(key.bytes, arena);
    }
    Condition imported(condition.test, std::move(keys));
    if (condition.case_pairs != nullptr) imported.ignore_case(LowerCase(condition.case_pairs));
    if (condition.path[0] != '\0') imported.apply_to(JsonField(condition.path));
    add_condition(filters, request_, condition.column, std::move(imported));
  }
  return filters;
}

void Cursor::start(const PgsinkConditions& conditions) {
  if (scan_) scan_->stop();
  if (lacks_time_formats(request_)) {
    source_.read([this](Snapshot& snapshot) { infer_time_formats(snapshot, request_); });
  }
  filter_bytes_.reset();
  filters_ = import_filters(conditions, filter_bytes_);
  matches_nothing_ = conditions.never;
  started_ = overflowed_ = false;
  row_count_ = next_row_ = 0;
}

std::optional<RowView> Cursor::next() {
  bad_values_.clear();
  while (next_row_ == row_count_) {
    if (!(started_ ? fetch() : fetch_first())) return std::nullopt;
  }
  while (batch_ != nullptr && next_problem_ < batch_->problems.size() &&
         batch_->problems[next_problem_].row == next_row_) {
    note(batch_->problems[next_problem_++]);
  }
  const RowView row = (*rows_)[next_row_++];
  return adapter_.columns().empty() ? row : adapt(row);
}

// A writer that starts on an idle file invalidates the snapshot. Until the statement has seen a row
// of it, the scan can start again on a new one.
bool Cursor::fetch_first() {
  for (;;) {
    try {
      if (!counts_all_rows() && !matches_nothing_) scan().start(filters_);
      bool found = fetch();
      while (found && row_count_ == 0) found = fetch();
      if (!matches_nothing_) source_.mark_seen();
      return found;
    } catch (const SourceChanged&) {
      if (!source_.may_reopen()) throw;
      started_ = false;
      scan_.reset();
      source_.close();
    }
  }
}

bool Cursor::fetch() {
  row_count_ = next_row_ = next_problem_ = 0;
  const bool found = aggregation_ ? fetch_groups() : fetch_rows();
  started_ = true;
  return found;
}

const ScanBatch* Cursor::next_batch() { return matches_nothing_ ? nullptr : scan_->next(); }

bool Cursor::fetch_rows() {
  batch_ = next_batch();
  if (batch_ == nullptr) return false;
  rows_ = &batch_->rows;
  row_count_ = batch_->size();
  return true;
}

bool Cursor::counts_all_rows() const {
  return outputs_.size() == 1 && outputs_[0].kind == SCAN_COUNT_ROWS && filters_.empty() &&
         !matches_nothing_;
}

bool Cursor::fetch_groups() {
  if (started_) return false;
  if (counts_all_rows()) {
    own_row_.clear();
    own_row_.set(own_row_.add(), 0, static_cast<Datum>(scan().count()));
    rows_ = &own_row_;
  } else if (aggregate()) {
    rows_ = &aggregation_->finish();
  } else {
    overflowed_ = true;
    scan_->stop();
    aggregation_->start();
    return false;
  }
  row_count_ = rows_->size();
  return true;
}

// False if the groups do not fit in memory.
bool Cursor::aggregate() {
  aggregation_->start();
  while (const ScanBatch* batch = next_batch()) {
    for (const ValueProblem& problem : batch->problems) note(problem);
    report_bad_value();
    for (size_t row = 0; row < batch->size(); ++row) aggregation_->add(batch->rows[row]);
    if (aggregation_->bytes() > group_memory_) return false;
    store().check_interrupts();
  }
  return true;
}

void Cursor::note(const ValueProblem& problem) {
  if (problem.refused) {
    bad_values_.push_back({problem, std::string(sqlstate::kDataException)});
  } else if (!tolerant_ && !scope_->has_warned) {
    bad_values_.push_back({problem, std::string(sqlstate::kWarning)});
  }
}

bool Cursor::has_refusal() const {
  return std::ranges::any_of(bad_values_, [](const BadValue& bad) { return bad.about.refused; });
}

bool Cursor::is_refused(size_t column) const {
  return std::ranges::any_of(bad_values_, [column](const BadValue& bad) {
    return bad.about.refused && bad.about.column == column;
  });
}

// A join above the scan may yet hide the row, so a role that reads the table only through a view is
// told neither the value nor the key.
void Cursor::report_bad_value() {
  if (bad_values_.empty()) return;
  const auto [about, code] =
      *std::ranges::max_element(bad_values_, {}, [](const auto& bad) { return bad.about.refused; });
  bad_values_.clear();
  std::string message =
      fmt::format(R"(table "{}", column "{}")", request_.name, request_.columns[about.column].name);
  if (shows_values_) {
    message += fmt::format(", row {}: {}{}{}", scan_->describe_row(about.row), about.value,
                           about.value.empty() ? "" : " ", about.problem);
  } else {
    message += about.refused ? ": a value does not fit the type" : ": a value was malformed";
  }
  if (about.refused) {
    throw Error(
        code, message,
        "Redeclare the column as text, or set the foreign table's option on_error to 'null'.");
  }
  scope_->has_warned = true;
  store().warn({code, message + ", and was repaired",
                "Redeclare the column as bytea to read what is stored.",
                "Only the first repair of a statement is reported."});
}

RowView Cursor::adapt(RowView row) {
  own_row_.clear();
  own_row_.add();
  for (size_t column = 0; column < request_.returned; ++column) {
    own_row_.set(0, column, row.values[column], row.nulls[column]);
  }
  for (const size_t column : adapter_.columns()) {
    const std::optional<Error> refusal = adapter_.adapt(own_row_, column);
    if (!refusal || request_.refused_is_null) continue;
    bad_values_.push_back({{next_row_ - 1, column, true, "", refusal->message}, refusal->sqlstate});
  }
  return own_row_[0];
}

PgsinkScanReport Cursor::report(const PgsinkConditions& conditions) {
  source_.mark_seen();
  if (scan_) scan_->stop();
  Arena bytes;
  const Filters filters = import_filters(conditions, bytes);
  queries_ = filters.empty() && counts_all_rows() ? std::vector{scan().count_query()}
                                                  : scan().describe(filters);
  query_pointers_.clear();
  for (const std::string& query : queries_) query_pointers_.push_back(query.c_str());
  return {static_cast<int>(queries_.size()), query_pointers_.data(), scan_->pages(),
          scan_->threads()};
}

}  // namespace pgsink::scan
