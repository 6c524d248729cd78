#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sink/table_state.h"
#include "source/postgres/capture.h"
#include "source/postgres/feed.h"
#include "source/postgres/slot.h"
#include "source/postgres/snapshot.h"

namespace pgsink::postgres {

// What a follower keeps from one pass to the next.
class Link {
 public:
  explicit Link(const Server& owner)
      : server(owner), slot_name(postgres::slot_name(owner.identity())) {}

  // The first call of each must be as the server's owner.
  const Login& login() {
    if (!login_) login_ = login_for(server);
    return *login_;
  }

  Connection& source() {
    if (!source_) source_.emplace(login(), Connection::Use::Queries);
    return *source_;
  }

  bool shares_cluster() {
    const Record started = source().query_one("SELECT pg_postmaster_start_time()");
    return Query("SELECT WHERE pg_postmaster_start_time() = $1::timestamptz")
        .text(started.text(0))
        .finds_row();
  }

  Slot slot() { return {source(), server}; }

  // After a rollback, or another session's pass.
  void forget() {
    feed.reset();
    capture.reset();
  }

  void disconnect() {
    forget();
    source_.reset();
    login_.reset();
  }

  const Server& server;
  const std::string slot_name;
  bool following = false;

  std::optional<Capture> capture;  // of the tables that are published
  TableStates states;
  std::unique_ptr<Feed> feed;
  Lsn applied = 0;
  std::unique_ptr<Snapshot> early_snapshot;  // of a source that shares our cluster

 private:
  std::optional<Login> login_;
  std::optional<Connection> source_;
};

}  // namespace pgsink::postgres
