#include "run/pass_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "sink/relation.h"

namespace pgsink {
namespace {

constexpr std::chrono::minutes kReportInterval(1);

std::string quarantine_note(int64_t count) {
  return count > 0 ? fmt::format(", {} quarantined", count) : "";
}

}  // namespace

std::string_view sqlstate_of(const PassResult& result) {
  if (result.unfinished) return kPassUnfinished;
  const bool has_news = result.total(&Tally::written) + result.total(&Tally::quarantined) > 0;
  return has_news ? kPassChangedRows : kPassChangedNothing;
}

Error failed_pass(const Error& cause) {
  return {kPassFailed, "pass failed: " + cause.message, cause.hint, cause.detail};
}

std::string summary(const PassResult& result) {
  const int64_t rows = result.total(&Tally::written);
  const int64_t quarantined = result.total(&Tally::quarantined);
  const int64_t tables = std::ranges::count_if(
      result.tables, [](const TableResult& table) { return table.tally.written > 0; });
  const std::string changes =
      rows + quarantined == 0
          ? "no changes"
          : fmt::format("{} rows across {} table(s){}", rows, tables, quarantine_note(quarantined));
  return fmt::format("{} ({:.1f} ms)", changes, static_cast<double>(result.elapsed.count()) / 1000);
}

std::string summary(const TableResult& result) {
  return fmt::format("{}: {} rows{}", result.table, result.tally.written,
                     quarantine_note(result.tally.quarantined));
}

void warn_of_quarantined(const Settings& settings, const PassResult& result) {
  for (const auto& [table, tally] : result.tables) {
    if (tally.quarantined + tally.repaired == 0) continue;
    store().warn(
        {sqlstate::kWarning,
         fmt::format("table \"{}\" of server \"{}\": {} row(s) refused, {} repaired", table,
                     settings.server, tally.quarantined, tally.repaired),
         fmt::format("SELECT row_key, repaired, error_message FROM {} WHERE table_name = {};",
                     qualified_name(settings.schema, settings.prefix() + "_quarantine"),
                     quote_literal(table)),
         "A refused row was not copied. A repaired row was copied with a value changed."});
  }
}

void PassTotals::add(const PassResult& result) {
  bool has_news = false;
  for (const auto& [table, tally] : result.tables) {
    if (tally.written + tally.quarantined + tally.repaired == 0) continue;
    tables_[table] += tally;
    has_news = true;
  }
  if (!has_news) return;
  elapsed_ += result.elapsed;
  ++passes_;
}

std::optional<PassTotals::Sum> PassTotals::take_due(Clock::time_point now) {
  if (passes_ == 0 || now < due_at_) return std::nullopt;
  due_at_ = now + kReportInterval;
  return take();
}

std::optional<PassTotals::Sum> PassTotals::take() {
  if (passes_ == 0) return std::nullopt;
  Sum sum{{.elapsed = std::exchange(elapsed_, {})}, std::exchange(passes_, 0)};
  for (const auto& [table, tally] : std::exchange(tables_, {})) {
    sum.result.tables.push_back({table, tally});
  }
  return sum;
}

}  // namespace pgsink
