#include "cli/server_way.h"

#include <fmt/core.h>

#include <thread>

#include "base/backoff.h"
#include "base/file_identity.h"
#include "base/join.h"
#include "base/quote.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "run/pass_log.h"
#include "source/sqlite/file_set/file_pattern.h"

namespace pgsink::cli {
namespace {

using namespace std::chrono_literals;

bool finds_row(Connection& connection, const std::string& sql, const Parameters& parameters = {}) {
  return !connection.query(sql, parameters).empty();
}

// Creates it if it is missing and the role may. Call this in a transaction.
bool find_or_create_extension(Connection& connection) {
  if (connection.find_extension()) return true;
  if (!finds_row(connection,
                 "SELECT FROM pg_catalog.pg_available_extensions WHERE name = 'pgsink'"
                 " AND pg_catalog.current_setting('is_superuser')::boolean"
                 " AND NOT pg_catalog.current_setting('transaction_read_only')::boolean")) {
    return false;
  }
  connection.query("CREATE EXTENSION pgsink");
  return connection.find_extension();
}

std::optional<std::string> find_objection(Connection& connection, const Job& job,
                                          bool needs_foreign_server) {
  const bool has_server = finds_row(
      connection, "SELECT FROM pg_catalog.pg_foreign_server WHERE srvname = $1", {job.server});
  if (needs_foreign_server && !has_server)
    return "the target has no foreign server for this source";
  if (!find_or_create_extension(connection)) return "the target has no pgsink extension";
  if (!finds_row(connection, "SELECT WHERE to_regproc('pgsink_file_identity') IS NOT NULL")) {
    return "the target's extension awaits ALTER EXTENSION pgsink UPDATE";
  }
  if (!has_server &&
      !finds_row(connection,
                 "SELECT WHERE has_foreign_data_wrapper_privilege('pgsink', 'USAGE')")) {
    return "this role may not use the extension";
  }
  const Settings settings = read_settings(job.server, job.options);
  std::map<std::string, std::string> files = {{"", job.database}};
  if (settings.is_file_set()) files = FilePattern(settings).find();
  if (files.empty()) return "no file matches yet";
  for (const auto& [instance, path] : files) {
    if (is_same_file(path, connection.value("SELECT pgsink_file_identity($1)", {path}))) continue;
    return fmt::format("the target's extension cannot read {}",
                       instance.empty() ? "this file" : path);
  }
  return std::nullopt;
}

// The arguments of a call, whose values it adds to the parameters.
std::string sql_for(const std::vector<Argument>& arguments, Parameters& parameters) {
  const auto bind = [&](const std::optional<std::string>& value) {
    parameters.push_back(value);
    return fmt::format("${}", parameters.size());
  };
  return join(arguments, ", ", [&](const Argument& argument) {
    return argument.names ? fmt::format("ARRAY[{}]", join(*argument.names, ", ", bind))
                          : bind(argument.value);
  });
}

// Shows a load's progress. It opens a second connection, since the first is busy with the load.
class LoadWatcher {
 public:
  explicit LoadWatcher(const Job& job) : job_(job) {}

  void update() {
    if (!bar.is_wanted() || has_failed_) return;
    try {
      if (!connection_) connection_.emplace(job_.dsn).find_extension();
      const Rows loads = connection_->query(
          "SELECT table_name, coalesce(rows_done, 0), coalesce(rows_estimated, 0)"
          " FROM pgsink_progress WHERE server = $1",
          {job_.server});
      if (loads.empty()) return bar.clear();
      bar.show(loads[0].at(0), std::stoll(loads[0].at(1)), std::stoll(loads[0].at(2)));
    } catch (const Error&) {
      // A failure to show progress must not end the load.
      bar.clear();
      has_failed_ = true;
    }
  }

  ProgressBar bar;

 private:
  const Job& job_;
  std::optional<Connection> connection_;
  bool has_failed_ = false;
};

class ServerWay : public Way {
 public:
  ServerWay(const Job& job, std::unique_ptr<Connection> connection)
      : job_(job), connection_(std::move(connection)) {}

  std::string description() const override { return "in the server"; }

  void with_server(Ending ending, const Body& body) override {
    connection_->query("BEGIN");
    find_or_create_extension(*connection_);
    configure();
    body();
    connection_->query(ending == Ending::Commit ? "COMMIT" : "ROLLBACK");
  }

  Rows call(const Function& function, const std::vector<Argument>& arguments) override {
    return invoke(fmt::format("SELECT {} FROM {}", function.columns, function.name), arguments,
                  print_notice);
  }

  int64_t pass(Depth depth) override {
    const Function function = {depth == Depth::Sweep ? "pgsink_backfill" : "pgsink_sync"};
    return std::stoll(call(function, {{job_.server}, tables_of(job_)}).at(0).at(0));
  }

  // The server has noted a failed pass itself.
  void record_failure(const Error& /*error*/) override {}

  // The server runs the loop in this session, so it ends when this process does. A lost connection
  // is opened again. Any other error ends the command.
  void follow(bool verbose, const NoticeHandler& on_notice) override {
    for (Backoff backoff(1s, 2min);; std::this_thread::sleep_for(backoff.next())) {
      try {
        if (connection_ == nullptr) {
          connection_ = std::make_unique<Connection>(job_.dsn);
          // After a failover, the same path may be another host's file.
          if (objection_to_server(*connection_, job_, true)) return;
          connection_->set_up_session();
          backoff.reset();
        }
        run(verbose, on_notice);
      } catch (const Error& error) {
        if (connection_ != nullptr && connection_->is_open()) throw;
        connection_.reset();
        on_notice(failed_pass(error), true);
      }
    }
  }

  std::string metrics() override {
    Connection connection(job_.dsn);
    connection.find_extension();
    return connection.value("SELECT pgsink_metrics($1)", {job_.server});
  }

 private:
  void configure() {
    const std::string server = quote_name(job_.server);
    if (job_.yaml.empty()) {
      connection_->query(
          fmt::format("CREATE SERVER {} FOREIGN DATA WRAPPER pgsink OPTIONS (database {})", server,
                      quote_literal(job_.database)));
      return;
    }
    connection_->work("SELECT pgsink_configure($1, $2)", {job_.server, job_.yaml});
    if (job_.passes_migrate) {
      connection_->query(fmt::format("ALTER SERVER {} OPTIONS (SET migrate 'true')", server));
    }
  }

  // Appends the arguments to `start`, and runs that statement while showing the progress of a load.
  Rows invoke(const std::string& start, const std::vector<Argument>& arguments,
              const NoticeHandler& on_notice) {
    Parameters parameters;
    const std::string given = sql_for(arguments, parameters);
    LoadWatcher watcher(job_);
    const auto tick = [&] { watcher.update(); };
    const auto show = [&](const Error& notice, bool is_warning) {
      watcher.bar.clear();
      on_notice(notice, is_warning);
    };
    return connection_->work(fmt::format("{}({})", start, given), parameters, tick, show);
  }

  [[noreturn]] void run(bool verbose, const NoticeHandler& on_notice) {
    invoke("CALL pgsink_run", {{job_.server}, tables_of(job_), flag(verbose)}, on_notice);
    throw Error(sqlstate::kNotInPrerequisiteState, "the server stopped following",
                "See the view pgsink_status.");
  }

  const Job& job_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace

std::optional<std::string> objection_to_server(Connection& connection, const Job& job,
                                               bool needs_foreign_server) {
  std::optional<std::string> objection;
  connection.query("BEGIN");
  try {
    objection = find_objection(connection, job, needs_foreign_server);
  } catch (const Error& error) {
    if (!connection.is_open()) throw;
    objection = "the target's extension says: " + error.message;
  }
  connection.query("ROLLBACK");
  return objection;
}

std::unique_ptr<Way> server_way(const Job& job, std::unique_ptr<Connection> connection) {
  connection->set_up_session();
  return std::make_unique<ServerWay>(job, std::move(connection));
}

}  // namespace pgsink::cli
