#include "cli/direct_way.h"

#include <fmt/core.h>

#include <utility>

#include "cli/progress_bar.h"
#include "cli/signals.h"
#include "plan/configure.h"
#include "run/failures.h"
#include "run/followed_server.h"
#include "run/pass.h"
#include "run/pass_log.h"
#include "sink/table_state.h"
#include "store/remote/remote_engine.h"

namespace pgsink::cli {
namespace {

using namespace std::chrono_literals;

// However slow the network, a first load lets go of the source about this often.
constexpr auto kLoadPiece = 10s;

Options options_of(const Job& job) {
  Options options = job.options;
  if (job.passes_migrate) std::erase(options, Options::value_type("migrate", "false"));
  return options;
}

// Calls the function as the shim does.
Rows call_here(const Function& function, const std::vector<Argument>& arguments) {
  std::vector<std::vector<const char*>> items(arguments.size());
  std::vector<PgsinkArgument> given;
  for (const auto& [value, names] : arguments) {
    std::vector<const char*>& own = items[given.size()];
    if (value) own.push_back(value->c_str());
    for (size_t n = 0; names && n < names->size(); ++n) own.push_back((*names)[n].c_str());
    given.push_back({!value && !names, static_cast<int>(own.size()), own.data()});
  }
  api::Result result;
  function.body(api::Arguments(given), result);
  Rows rows;
  for (size_t cell = 0; cell < result.cells.size(); ++cell) {
    if (cell % result.width == 0) rows.emplace_back();
    rows.back().push_back(result.cells[cell].value_or(""));
  }
  return rows;
}

class DirectWay : public Way {
 public:
  DirectWay(const Job& job, std::string reason, NoticeHandler on_notice)
      : job_(job),
        reason_(std::move(reason)),
        on_notice_(std::move(on_notice)),
        engine_(job.dsn, {.on_notice =
                              [this](const Error& notice, bool is_warning) {
                                bar_.clear();
                                on_notice_(notice, is_warning);
                              },
                          .on_progress = [this](auto&&... progress) { bar_.show(progress...); },
                          .on_progress_end = [this] { bar_.clear(); }}) {
    use_own_server(job.server, options_of(job));
  }

  std::string description() const override {
    return reason_.empty() ? "direct" : "direct, since " + reason_;
  }

  void with_server(Ending ending, const Body& body) override {
    struct RollBack {};
    try {
      transaction([&] {
        check_foreign_server();
        body();
        if (ending == Ending::Rollback) throw RollBack();
      });
    } catch (const RollBack&) {
      // It was thrown only to undo the transaction.
    }
  }

  Rows call(const Function& function, const std::vector<Argument>& arguments) override {
    Rows rows;
    try {
      transaction([&] { rows = call_here(function, arguments); });
    } catch (const Error&) {
      // The function notes a failed pass, but only another transaction can store it.
      if (!is_in_transaction_ && has_noted_failure()) store_failure({});
      throw;
    }
    return rows;
  }

  int64_t pass(Depth depth) override {
    PassRequest request{.depth = depth, .tables = job_.tables};
    Server server;
    transaction([&] {
      server = find_server(kOwnServer).value();
      server.as_owner([&] {
        // With nothing copied yet, every pass is a sweep, and the next can go on where it stopped.
        if (read_table_states(Target(server, Intent::Read)).empty()) request.depth = Depth::Full;
      });
    });
    if (request.depth == Depth::Full) request.piece = kLoadPiece;
    const std::unique_ptr<Source> source = source_for(server);
    int64_t rows = 0;
    for (PassResult result{.unfinished = true}; result.unfinished;) {
      transaction([&] { result = run_pass(server, *source, request); });
      warn_of_quarantined(server.settings, result);
      rows += result.total(&Tally::written);
    }
    return rows;
  }

  void record_failure(const Error& error) override {
    store_failure([&](const Server& server) {
      note_failure(server, error, dynamic_cast<const NeedsReload*>(&error) != nullptr);
    });
  }

  void follow(bool verbose, const NoticeHandler& on_notice) override {
    on_notice_ = on_notice;
    engine_.begin_following();
    interruptibly([&] { follow_server(kOwnServer, RunOptions{job_.tables, verbose}); });
  }

  // Each scrape opens its own connection, so that the command holds only one between scrapes.
  std::string metrics() override {
    remote::RemoteStore own(job_.dsn, {.on_notice = [](const Error&, bool) {}});
    const ThreadStore on_this_thread(own);
    Rows rows;
    own.transaction([&] { rows = call_here({"pgsink_metrics", api::metrics}, {{job_.server}}); });
    return rows.at(0).at(0);
  }

 private:
  static void interruptibly(const Body& body) {
    const DeferredInterrupt deferred;
    try {
      body();
    } catch (const std::exception&) {
      if (!is_interrupted()) throw;
    }
    if (is_interrupted()) throw Interrupted();
  }

  static bool has_noted_failure() { return !shared_status().unstored_failures(kOwnServer).empty(); }

  void store_failure(const std::function<void(const Server&)>& note) {
    try {
      transaction([&] {
        const Server server = find_server(kOwnServer).value();
        if (note) note(server);
        server.as_owner([&] {
          store().set("lock_timeout", "2s");
          // A command that is refused leaves nothing in a database that pgsink has never written.
          if (Target(server, Intent::Read).sources) store_failures(server);
        });
      });
    } catch (const Error&) {
      // The first error is the one to report.
    }
  }

  void transaction(const Body& body) {
    if (std::exchange(is_in_transaction_, true)) return body();
    try {
      interruptibly([&] { engine_.transaction(body); });
    } catch (...) {
      is_in_transaction_ = false;
      throw;
    }
    is_in_transaction_ = false;
  }

  // A foreign server of the same name is not changed. Warn if its options differ, since calls in
  // SQL could then copy a column that the config excludes.
  void check_foreign_server() const {
    for (const Server& other : foreign_servers()) {
      if (other.name() != job_.server || job_.yaml.empty()) continue;
      require_not_cut_over(other);
      if (configure_statement(job_.server, job_.yaml, other.options, true, other.version).empty()) {
        continue;
      }
      store().warn(
          {sqlstate::kWarning,
           fmt::format("the foreign server \"{}\" has other options than the config", job_.server),
           "Whatever calls it in SQL still copies by those. Drop it if nothing needs it."});
    }
  }

  const Job& job_;
  const std::string reason_;
  NoticeHandler on_notice_;
  ProgressBar bar_;
  remote::RemoteEngine engine_;
  bool is_in_transaction_ = false;
};

}  // namespace

std::unique_ptr<Way> direct_way(const Job& job, std::string reason, NoticeHandler on_notice) {
  return std::make_unique<DirectWay>(job, std::move(reason), std::move(on_notice));
}

}  // namespace pgsink::cli
