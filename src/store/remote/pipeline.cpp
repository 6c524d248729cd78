#include "store/remote/pipeline.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "sink/store.h"
#include "store/remote/dsn.h"

namespace pgsink::remote {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostBytesWaiting = size_t{4} << 20;
constexpr size_t kMostPlans = 2000;
constexpr int kBinary = 1;
constexpr std::string_view kCopyTrailer = "\xff\xff";

std::string plan_name(uint64_t number) { return fmt::format("pgsink_{}", number); }

[[noreturn]] void throw_lost(const std::string& cause) {
  throw StoreError(sqlstate::kConnectionFailure, "lost the connection to PostgreSQL: " + cause,
                   "Check the server and the network. No row is lost: the next pass goes on from "
                   "the last commit.");
}

void receive_notice(void* listener, const PGresult* notice) noexcept {
  const auto& on_notice = static_cast<Pipeline::Listener*>(listener)->on_notice;
  const std::string severity = diagnostic(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (on_notice && severity != "FATAL") on_notice(error_in(notice), severity == "WARNING");
}

}  // namespace

Pipeline::Pipeline(LibpqConnection connection, Listener listener)
    : listener_(std::move(listener)), link_([&] {
        const std::chrono::milliseconds limit = silence_limit(connection.get());
        return LibpqLink(
            std::move(connection),
            {.timeout = limit,
             .on_wait = [this] { on_wait(); },
             .is_at_work = [this] { return listener_.is_at_work && listener_.is_at_work(); },
             .on_loss = [](const char* cause) { throw_lost(first_line(cause)); },
             .on_timeout =
                 [limit] {
                   throw_lost(fmt::format("it has not answered for {:g} s",
                                          static_cast<double>(limit.count()) / 1000));
                 }});
      }()) {
  PQsetNoticeReceiver(link_.get(), receive_notice, &listener_);
}

// The first interrupt stops the statement, so that nothing is left at work in the server.
void Pipeline::on_wait() {
  if (listener_.on_silence) listener_.on_silence(link_.silence());
  if (interrupt_pending() && link_.silence() > 0s) cancel(link_.get());
}

void Pipeline::check(int succeeded) const {
  if (succeeded != 1) link_.fail();
}

// An exception that leaves the body has left the protocol in an unknown state.
template <typename Exchange>
void Pipeline::exchange(const Exchange& body) {
  if (is_broken_) throw_lost("it was closed");
  try {
    body();
  } catch (...) {
    is_broken_ = true;
    if (!first_error_) first_error_ = std::current_exception();
  }
  if (listener_.on_silence) listener_.on_silence({});
  if (first_error_) std::rethrow_exception(std::exchange(first_error_, nullptr));
}

void Pipeline::keep_error(const pg_result* result, bool lacks_subtransaction) {
  const Error raised = error_in(result);
  if (raised.sqlstate.empty()) throw_lost(first_line(raised.message));
  if (first_error_) return;
  // A cancel that is not our user's must not end a follower.
  const bool is_foreign_cancel =
      raised.sqlstate == sqlstate::kQueryCanceled && !interrupt_pending();
  StoreError error(is_foreign_cancel ? sqlstate::kConnectionFailure : raised.sqlstate,
                   raised.message, raised.hint, raised.detail);
  error.table = diagnostic(result, PG_DIAG_TABLE_NAME);
  error.constraint = diagnostic(result, PG_DIAG_CONSTRAINT_NAME);
  error.column = diagnostic(result, PG_DIAG_COLUMN_NAME);
  try {
    throw std::move(error);
  } catch (const StoreError&) {
    first_error_ = lacks_subtransaction ? std::make_exception_ptr(SubtransactionNeeded())
                                        : std::current_exception();
  }
}

void Pipeline::add(Request request) {
  request_bytes_ += sizeof request + request.sql.size();
  for (const auto& value : request.values)
    request_bytes_ += sizeof value + (value ? value->size() : 0);
  requests_.push_back(std::move(request));
  if (request_bytes_ > kMostBytesWaiting) flush();
}

bool Pipeline::expects_results() const {
  return std::ranges::any_of(requests_, [](const Request& request) { return !!request.on_result; });
}

// Returns whether it has sent a Parse of its own first.
bool Pipeline::send(const Request& request) {
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::optional<std::string>& value : request.values) {
    values.push_back(value ? value->data() : nullptr);
    lengths.push_back(value ? static_cast<int>(value->size()) : 0);
  }
  const int count = static_cast<int>(values.size());
  const std::vector<int> formats(values.size(), kBinary);
  std::string key = request.sql + '\0';
  key.append(reinterpret_cast<const char*>(request.types.data()), values.size() * sizeof(Oid));
  const bool is_new = !plans_.contains(key);
  if (is_new && (!keeps_plans_ || !request.keep_plan || plans_.size() >= kMostPlans)) {
    check(PQsendQueryParams(link_.get(), request.sql.c_str(), count, request.types.data(),
                            values.data(), lengths.data(), formats.data(), kBinary));
    return false;
  }
  std::string& name = plans_[key];
  if (is_new) {
    name = plan_name(++plans_made_);
    check(
        PQsendPrepare(link_.get(), name.c_str(), request.sql.c_str(), count, request.types.data()));
  }
  check(PQsendQueryPrepared(link_.get(), name.c_str(), count, values.data(), lengths.data(),
                            formats.data(), kBinary));
  return is_new;
}

void Pipeline::receive(const Request& request) {
  // However many rows there are, memory holds one.
  if (request.on_result) PQsetSingleRowMode(link_.get());
  while (const LibpqResult result = link_.next_result()) {
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_FATAL_ERROR) keep_error(result.get(), request.lacks_subtransaction);
    if (first_error_ || !request.on_result) continue;
    try {
      request.on_result(result.get());
    } catch (...) {
      first_error_ = std::current_exception();
    }
  }
}

void Pipeline::flush() {
  const std::vector<Request> requests = std::exchange(requests_, {});
  request_bytes_ = 0;
  if (is_copying_) exchange([&] { end_copy(nullptr); });
  if (requests.empty()) return;
  exchange([&] {
    check(PQenterPipelineMode(link_.get()));
    std::vector<uint64_t> prepared;
    for (const Request& request : requests) prepared.push_back(send(request) ? plans_made_ : 0);
    check(PQpipelineSync(link_.get()));
    link_.flush();
    for (size_t n = 0; n < requests.size(); ++n) {
      if (prepared[n] != 0) {
        receive({.lacks_subtransaction = requests[n].lacks_subtransaction});
        const std::string name = plan_name(prepared[n]);
        if (first_error_)
          std::erase_if(plans_, [&](const auto& plan) { return plan.second == name; });
      }
      receive(requests[n]);
    }
    check(PQresultStatus(link_.next_result().get()) == PGRES_PIPELINE_SYNC ? 1 : 0);
    check(PQexitPipelineMode(link_.get()));
  });
}

void Pipeline::add_bookkeeping(std::string sql) {
  requests_.push_back({.sql = std::move(sql), .keep_plan = false, .is_bookkeeping = true});
}

bool Pipeline::has_only_bookkeeping() const {
  return !is_copying_ && std::ranges::all_of(requests_, &Request::is_bookkeeping);
}

void Pipeline::abandon(bool keep_bookkeeping) {
  // A transaction that has failed takes nothing but a rollback.
  keep_bookkeeping &= !is_copying_ && PQtransactionStatus(link_.get()) != PQTRANS_INERROR;
  std::erase_if(requests_, [&](const Request& request) {
    return !keep_bookkeeping || !request.is_bookkeeping;
  });
  request_bytes_ = 0;
  if (!is_copying_) return;
  exchange([&] {
    end_copy("the pass has failed");
    first_error_ = nullptr;
  });
}

LibpqResult Pipeline::receive_script() {
  link_.flush();
  LibpqResult last(nullptr, PQclear);
  while (LibpqResult result = link_.next_result()) {
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_FATAL_ERROR) keep_error(result.get(), false);
    if (status != PGRES_EMPTY_QUERY) last = std::move(result);
    is_copying_ = status == PGRES_COPY_IN;
    if (is_copying_) break;
  }
  return last;
}

LibpqResult Pipeline::run_script(const std::string& sql) {
  flush();
  LibpqResult last(nullptr, PQclear);
  exchange([&] {
    check(PQsendQuery(link_.get(), sql.c_str()));
    last = receive_script();
  });
  return last;
}

void Pipeline::begin_copy(const std::string& sql) {
  using namespace std::string_view_literals;
  run_script(sql);
  put_copy("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"sv);
}

void Pipeline::put_copy(std::string_view data) {
  exchange([&] {
    check(PQputCopyData(link_.get(), data.data(), static_cast<int>(data.size())));
    link_.flush();
  });
}

void Pipeline::end_copy(const char* failure) {
  is_copying_ = false;
  if (failure == nullptr)
    check(PQputCopyData(link_.get(), kCopyTrailer.data(), kCopyTrailer.size()));
  check(PQputCopyEnd(link_.get(), failure));
  receive_script();
}

void Pipeline::drop_plans() {
  if (!std::exchange(plans_, {}).empty()) run_script("DEALLOCATE ALL");
}

bool Pipeline::is_open() {
  // The server's last words may come before the end of the stream.
  while (!is_broken_ && PQstatus(link_.get()) == CONNECTION_OK && link_.has_input()) {
    is_broken_ = PQconsumeInput(link_.get()) == 0;
  }
  return !is_broken_ && PQstatus(link_.get()) == CONNECTION_OK;
}

bool Pipeline::is_in_transaction() const {
  return PQtransactionStatus(link_.get()) != PQTRANS_IDLE;
}

}  // namespace pgsink::remote
