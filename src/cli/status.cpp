#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/table_counts.h"
#include "plan/times.h"
#include "values/text.h"

namespace pgsink::cli {
namespace {

const Function kStatusRows = {
    "pgsink_status_rows", api::status_rows,
    "server, state, pid, to_char(last_pass_at AT TIME ZONE 'UTC', "
    "'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"'),"
    " extract(epoch FROM lag), last_error, passes_total, pass_errors_total, rows_written_total"};

struct Status {
  std::string state;
  std::string last_pass_at;
  std::optional<double> lag_seconds;
  std::string last_error;
  std::string passes;
  std::string failed_passes;
  std::string rows_written;
  Counts tables;
  int64_t rows_refused = 0;
};

Status read_status(Way& way, const Job& job) {
  const Rows servers = way.call(kStatusRows, {});
  const auto found =
      std::ranges::find(servers, job.server, [](const Row& row) { return row.at(0); });
  if (found == servers.end()) {
    throw Error(sqlstate::kInsufficientPrivilege,
                fmt::format("this role may not see the status of server \"{}\"", job.server),
                "Connect as its owner, or as a member of pg_monitor.");
  }
  const Row& row = *found;
  Status status{row.at(1), row.at(3), {},        row.at(5),
                row.at(6), row.at(7), row.at(8), read_counts(way, job)};
  if (!row.at(4).empty()) status.lag_seconds = std::stod(row.at(4));
  for (const auto& table : status.tables) status.rows_refused += table.second.refused;
  return status;
}

void print_json(const Status& status, const Job& job, const Way& way) {
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? "null" : json_string(text);
  };
  const std::string tables = join(status.tables, ", ", [](const auto& table) {
    return fmt::format(R"({}: {{"rows_written": {}, "rows_refused": {}}})",
                       json_string(table.first), table.second.written, table.second.refused);
  });
  fmt::print(
      R"({{"instance": {}, "state": {}, "last_pass_at": {}, "lag_seconds": {}, "last_error": {}, )"
      R"("passes_total": {}, "pass_errors_total": {}, "rows_written_total": {}, )"
      R"("rows_refused": {}, "tables": {{{}}}, "way": {}}})"
      "\n",
      json_string(job.instance), json_string(status.state), text_or_null(status.last_pass_at),
      status.lag_seconds ? fmt::format("{:.3f}", *status.lag_seconds) : "null",
      text_or_null(status.last_error), status.passes, status.failed_passes, status.rows_written,
      status.rows_refused, tables, json_string(way.description()));
}

void print_text(const Status& status, const Job& job, const Way& way) {
  print_labelled("instance", job.instance);
  print_labelled("state", status.state);
  print_labelled("last pass", status.last_pass_at.empty() ? "never" : status.last_pass_at);
  if (status.lag_seconds) print_labelled("lag", fmt::format("{:.1f}s", *status.lag_seconds));
  if (!status.last_error.empty()) print_labelled("last error", status.last_error);
  print_labelled("passes", fmt::format("{}, and {} failed", status.passes, status.failed_passes));
  print_labelled("rows",
                 fmt::format("{} written to {}, {} in the quarantine", status.rows_written,
                             counted(std::ssize(status.tables), "table"), status.rows_refused));
  print_labelled("way", way.description());
}

}  // namespace

void run_status(const Arguments& arguments) {
  const auto max_lag = parse_duration(arguments.max_lag);
  if (!max_lag && !arguments.max_lag.empty()) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("--max-lag {} is not a duration", arguments.max_lag),
                std::string(kDurationHint));
  }
  const Job job = load_job(arguments);
  const std::unique_ptr<Way> way = choose_way(job, Purpose::Watch);
  const Status status = read_status(*way, job);
  arguments.json ? print_json(status, job, *way) : print_text(status, job, *way);

  const auto fail = [](std::string why) {
    throw Error(sqlstate::kNotInPrerequisiteState, std::move(why));
  };
  if (!status.last_error.empty()) fail("the last pass failed");
  if (!status.lag_seconds) fail("no pass has succeeded");
  if (max_lag && std::chrono::duration<double>(status.lag_seconds.value_or(0)) > *max_lag) {
    fail("the lag is larger than " + arguments.max_lag);
  }
}

}  // namespace pgsink::cli
