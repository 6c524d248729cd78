#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/libpq_link.h"

namespace pgsink::remote {

// One statement. Its parameters and its results are in PostgreSQL's binary format.
struct Request {
  std::string sql;
  std::vector<uint32_t> types;
  std::vector<std::optional<std::string>> values;
  bool keep_plan = true;
  // Gets each row, and at last the statement's completion. It must not use the pipeline.
  std::function<void(pg_result*)> on_result;
  // It belongs to a subtransaction that was skipped, so its failure is a SubtransactionNeeded.
  bool lacks_subtransaction = false;
  bool is_bookkeeping = false;
};

// Collects statements, and sends them all in one round trip. An error of the server's is a
// StoreError. After any other failure to reach the server, is_open() is false.
class Pipeline {
 public:
  struct Listener {
    std::function<void(const Error& notice, bool is_warning)> on_notice;
    // Asked about a server that has been silent for long.
    std::function<bool()> is_at_work;
    // Told often how long the present silence has lasted, and zero when it is over.
    std::function<void(LibpqLink::Clock::duration)> on_silence;
  };

  Pipeline(LibpqConnection connection, Listener listener);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // Flushes only when much has piled up.
  void add(Request request);
  // Ends an open COPY, sends the requests and hands out their results. Throws the first error,
  // after which the server skips the rest.
  void flush();
  // Adds a statement that only keeps the transaction's books, such as a SAVEPOINT.
  void add_bookkeeping(std::string sql);
  bool has_only_bookkeeping() const;
  // Drops the requests that have not been sent, and fails an open COPY. The bookkeeping can be kept
  // for a transaction that is sound and goes on.
  void abandon(bool keep_bookkeeping);
  // Whether a request that has not been sent waits for its results.
  bool expects_results() const;

  // Flushes, and runs statements that have no parameters. Returns the last one's result, in text.
  LibpqResult run_script(const std::string& sql);

  // Flushes, and starts a COPY FROM STDIN. Requests that are added while it is open run after it.
  void begin_copy(const std::string& sql);
  bool is_copying() const { return is_copying_; }
  void put_copy(std::string_view data);

  // Prepared statements outlive a transaction, which a connection pooler does not allow.
  void keep_plans() { keeps_plans_ = true; }
  // A table may have changed under them. Only outside a transaction.
  void drop_plans();

  // Also notices that the server has closed an idle connection.
  bool is_open();
  bool is_in_transaction() const;
  pg_conn* connection() const { return link_.get(); }

 private:
  template <typename Exchange>
  void exchange(const Exchange& body);
  void on_wait();
  void check(int succeeded) const;
  bool send(const Request& request);
  void receive(const Request& request);
  LibpqResult receive_script();
  void end_copy(const char* failure);
  void keep_error(const pg_result* result, bool lacks_subtransaction);

  Listener listener_;
  LibpqLink link_;
  std::vector<Request> requests_;
  size_t request_bytes_ = 0;
  std::unordered_map<std::string, std::string> plans_;  // their names, by text and parameter types
  uint64_t plans_made_ = 0;
  std::exception_ptr first_error_;
  bool keeps_plans_ = false;
  bool is_copying_ = false;
  bool is_broken_ = false;
};

}  // namespace pgsink::remote
