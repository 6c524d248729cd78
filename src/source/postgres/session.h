#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sink/table_state.h"
#include "source/postgres/capture.h"
#include "source/postgres/continuity.h"
#include "source/postgres/feed.h"
#include "source/postgres/lag_meter.h"
#include "source/postgres/publication.h"
#include "source/postgres/snapshot.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {

// The connections to a source, and what a follower keeps from one pass to the next.
class CaptureSession {
 public:
  explicit CaptureSession(const Server& captured) : server(captured) {}
  ~CaptureSession() { drop_unused_publication(); }
  CaptureSession(const CaptureSession&) = delete;
  CaptureSession& operator=(const CaptureSession&) = delete;

  // It connects if need be, and must then be called as the server's owner.
  Connection& source();
  // Of several hosts, it leads to the one that source() has found.
  const Login& login() { return source().login(); }
  bool is_connected() const { return source_.has_value(); }
  bool shares_cluster();

  const SlotOwner& owner() { return owner_ ? *owner_ : owner_.emplace(server); }
  // Reads the stored position, which decides the slot's name.
  std::optional<Position> adopt(const std::string& stored_position);
  const std::string& slot_name() const { return slot_name_; }
  Slot slot() { return {source(), slot_name_}; }
  Publication publication() { return {source(), slot_name_}; }

  // Reads the tables' states and the source's catalogs, and makes `capture` of them.
  Capture& plan(const Target& target, std::optional<Lsn> fork = {},
                EarlierNames earlier_names = {});
  void warn_once(const Finding& warning);

  // For a first load. It is dropped again unless that load commits.
  void create_publication();

  // Makes early_snapshot, and waits until it is ready. A follower gets SnapshotNotReady instead of
  // a long wait.
  void begin_snapshot();
  // One that is not older than `applied`: the early one, or a new one.
  std::unique_ptr<Snapshot> take_snapshot();

  // After a rollback, or another session's pass.
  void forget();
  void disconnect();

  const Server& server;
  bool following = false;

  std::optional<Capture> capture;     // of the tables that are published
  EndedTransactions seen_by_capture;  // whose DDL is sure to show in it
  TableStates states;
  std::unique_ptr<Feed> feed;
  Lsn applied = 0;
  LagMeter lag;
  // Begun before the pass that will use it, and perhaps not ready yet.
  std::unique_ptr<Snapshot> early_snapshot;
  std::string waiting_for;  // what keeps it from being ready

 private:
  void drop_unused_publication() noexcept;

  std::optional<Connection> source_;
  std::optional<SlotOwner> owner_;
  std::string slot_name_;
  std::set<std::string> warnings_given_;
  // A follower's first load may wait for its snapshot over many transactions, so no abort could
  // take the publication back. Until that load begins, it is dropped with the session.
  std::optional<std::pair<Login, uint32_t>> unused_publication_;  // where it is, and its OID
};

}  // namespace pgsink::postgres
