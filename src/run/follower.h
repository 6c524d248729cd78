#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "run/sources.h"

namespace pgsink {

// Keeps one server's target current, each pass in a transaction of its own. The process must be on
// the board as following; it is taken off at the end.
class Follower {
 public:
  // A client that called pgsink_run, and is told of every pass.
  struct Audience {
    std::optional<std::vector<std::string>> tables;
    bool verbose = false;
  };

  Follower(Oid server, std::optional<Audience> audience);
  ~Follower();
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  // Until the server is dropped. In the background also until it is paused; with an audience, until
  // the statement is cancelled.
  void run();

 private:
  void step();
  bool refresh_server();
  void adopt(Server changed);
  void look_around();
  bool leave_if_paused(const SourceState& state);
  void pass(PassRequest request);
  void report(const PassResult& result) const;
  void give_way();
  void recover(const Error& error, bool needs_reload);
  void record_failure(const Error& error, bool needs_reload) const;
  void forget_source();
  void show(bool busy, std::string_view doing) const;

  Oid oid_;
  std::optional<Audience> audience_;
  std::optional<Server> server_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Pacer> pacer_;
  Backoff backoff_;
  Clock::time_point next_look_around_;
  std::optional<uint64_t> catalog_version_;  // at the last look
  Clock::time_point retry_at_;
  bool awaits_reload_ = false;
  bool leaving_ = false;
};

}  // namespace pgsink
