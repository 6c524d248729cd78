#include "store/remote/session.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <random>
#include <stdexcept>
#include <utility>

#include "base/join.h"
#include "base/quote.h"
#include "store/remote/dsn.h"

namespace pgsink::remote {
namespace {

constexpr int kOldestVersion = 140000;
constexpr int kVersionWithTransactionTimeout = 170000;
// The first half of our advisory lock's key: "sink".
constexpr uint32_t kLockClass = 0x73696E6B;

constexpr const char* kFacts = R"(
  SELECT (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = current_user),
         (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()),
         pg_catalog.pg_backend_pid(),
         pg_catalog.getdatabaseencoding() IN ('UTF8', 'SQL_ASCII'),
         pg_catalog.current_setting('transaction_read_only') = 'on',
         (SELECT 'lz4' = ANY (enumvals) FROM pg_catalog.pg_settings
          WHERE name = 'default_toast_compression'),
         pg_catalog.version() ~ 'linux')";

}  // namespace

Session::Session(std::string dsn, NoticeHandler on_notice)
    : dsn_(std::move(dsn)), on_notice_(std::move(on_notice)), token_(std::random_device()() >> 1) {}

// Only the login role may see and end its own sessions, so this drops any default role first.
std::string Session::about_our_backend(std::string_view what, std::string_view condition) const {
  return fmt::format(
      "SET LOCAL ROLE NONE; SELECT {} FROM pg_catalog.pg_locks JOIN pg_catalog.pg_stat_activity"
      " USING (pid) WHERE locktype = 'advisory' AND (classid, objid, objsubid) = ({}, {}, 2) AND "
      "{}",
      what, kLockClass, token_, condition);
}

// A backend that waits for its client has sent what we never got, or has not got what we sent.
bool Session::is_at_work(Locks locks) const {
  std::optional<Pipeline> probe;
  try {
    probe.emplace(remote::connect(dsn_), Pipeline::Listener());
    const std::string sql =
        about_our_backend("", fmt::format("coalesce(wait_event_type, '') NOT IN ('Client'{})",
                                          locks == Locks::AreWork ? "" : ", 'Lock'"));
    return PQntuples(probe->run_script(sql).get()) > 0;
  } catch (const Error&) {
    // A server that has no connection to spare must not make a long statement fail each time.
    return !probe && is_alive(dsn_);
  }
}

bool Session::connect() {
  if (pipeline_ && pipeline_->is_open()) return false;
  pipeline_.reset();
  pipeline_.emplace(
      remote::connect(dsn_),
      Pipeline::Listener{on_notice_, [this] { return has_begun_ && is_at_work(Locks::AreWork); },
                         [this](auto silence) {
                           stall_.note(silence, [this] { return is_at_work(Locks::AreNoWork); });
                         }});
  try {
    learn_facts();
    // The server may not know yet that its client has gone, and would keep our locks for long.
    if (std::exchange(left_transaction_open_, false)) {
      pipeline_->run_script(about_our_backend("pg_catalog.pg_terminate_backend(pid)", "true"));
    }
  } catch (...) {
    pipeline_.reset();
    throw;
  }
  return true;
}

void Session::learn_facts() {
  const int version = PQserverVersion(pipeline_->connection());
  if (version < kOldestVersion) {
    throw Error(sqlstate::kFeatureNotSupported,
                fmt::format("the target runs PostgreSQL {}", version / 10000),
                "pgsink needs PostgreSQL 14 or later.");
  }
  const LibpqResult row = pipeline_->run_script(kFacts);
  const auto number = [&](int column) { return std::stoul(PQgetvalue(row.get(), 0, column)); };
  const auto flag = [&](int column) { return *PQgetvalue(row.get(), 0, column) == 't'; };
  facts_ = {.database = static_cast<Oid>(number(1)),
            .user = static_cast<Oid>(number(0)),
            .pid = static_cast<int>(number(2)),
            .utf8 = flag(3),
            .read_only = flag(4),
            .has_lz4 = flag(5),
            .is_remote = true};
  if (!is_pooled(pipeline_->connection(), facts_.pid)) pipeline_->keep_plans();

  // No limit cuts a load short, and the server soon notices a client that has died.
  defaults_ = {{"search_path", "pg_catalog, pg_temp"},
               {"statement_timeout", "0"},
               {"idle_in_transaction_session_timeout", "0"},
               {"tcp_keepalives_idle", "30"},
               {"tcp_keepalives_interval", "10"},
               {"tcp_keepalives_count", "3"}};
  if (version >= kVersionWithTransactionTimeout) defaults_["transaction_timeout"] = "0";
  if (flag(6)) defaults_["client_connection_check_interval"] = "500ms";
}

Pipeline& Session::pipeline() {
  if (!is_inside_) throw std::logic_error("a statement outside a transaction");
  if (!std::exchange(has_begun_, true)) begin();
  if (applied_ != wanted_) apply_settings();
  return *pipeline_;
}

void Session::begin() {
  pipeline_->add_bookkeeping("BEGIN ISOLATION LEVEL READ COMMITTED");
  pipeline_->add_bookkeeping(
      fmt::format("SELECT pg_catalog.pg_advisory_xact_lock_shared({}, {})", kLockClass, token_));
}

void Session::apply_settings() {
  std::vector<std::string> calls;
  const auto add = [&](const std::string& name, const std::string& value) {
    calls.push_back(fmt::format("pg_catalog.set_config({}, {}, true)", quote_literal(name), value));
  };
  for (const auto& [name, value] : wanted_) {
    const auto present = applied_.find(name);
    if (present == applied_.end() || present->second != value) add(name, quote_literal(value));
  }
  for (const auto& [name, value] : applied_) {
    if (!wanted_.contains(name)) add(name, "NULL");
  }
  applied_ = wanted_;
  pipeline_->add_bookkeeping("SELECT " + join(calls, ", "));
}

void Session::with_settings(const Body& body) {
  const Settings outer = wanted_;
  try {
    body();
  } catch (...) {
    wanted_ = outer;
    throw;
  }
  wanted_ = outer;
}

void Session::transaction(const Body& body) {
  wanted_ = defaults_;
  applied_.clear();
  is_inside_ = true;
  has_begun_ = false;
  try {
    body();
    if (has_begun_) commit();
  } catch (...) {
    roll_back("", 0);
    is_inside_ = false;
    const bool is_lost = !pipeline_->is_open() || pipeline_->is_in_transaction();
    left_transaction_open_ |= is_lost && has_begun_;
    // After a failover, a new connection may reach the primary where this one has a standby.
    if (is_lost || facts_.read_only) pipeline_.reset();
    throw;
  }
  is_inside_ = false;
  undo_.clear();
}

void Session::commit() {
  // A receiver may still throw, so all results must arrive before the COMMIT is sent.
  if (pipeline_->expects_results()) pipeline_->flush();
  pipeline_->add({.sql = "COMMIT", .keep_plan = false, .on_result = [](pg_result* result) {
                    if (std::string_view(PQcmdStatus(result)) == "COMMIT") return;
                    throw StoreError(sqlstate::kInternal, "the transaction was rolled back");
                  }});
  pipeline_->flush();
}

void Session::subtransaction(const Body& body) {
  // An earlier statement's error must not be taken for the body's.
  if (!pipeline().has_only_bookkeeping()) pipeline_->flush();
  const Settings applied = applied_;
  const size_t undo_from = undo_.size();
  // Each has a name of its own, so that a rollback can never reach an earlier one.
  const std::string savepoint = fmt::format("pgsink_{}", ++savepoints_);
  pipeline_->add_bookkeeping("SAVEPOINT " + savepoint);
  try {
    body();
    if (!pipeline_->has_only_bookkeeping()) pipeline_->flush();
  } catch (...) {
    roll_back(savepoint, undo_from);
    applied_ = applied;
    throw;
  }
  pipeline_->add_bookkeeping("RELEASE " + savepoint);
}

// If this fails, the transaction stays aborted or the connection is lost, so nothing can commit.
void Session::roll_back(const std::string& savepoint, size_t undo_from) {
  const bool to_savepoint = !savepoint.empty();
  try {
    pipeline_->abandon(to_savepoint);
    if (to_savepoint) {
      pipeline_->run_script(fmt::format("ROLLBACK TO {0}; RELEASE {0}", savepoint));
    } else if (has_begun_) {
      if (pipeline_->is_in_transaction()) pipeline_->run_script("ROLLBACK");
      pipeline_->drop_plans();
    }
  } catch (const Error&) {
    // The first error is the one to report.
  }
  for (; undo_.size() > undo_from; undo_.pop_back()) undo_.back()();
}

}  // namespace pgsink::remote
