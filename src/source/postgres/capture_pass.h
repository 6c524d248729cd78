#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "source/postgres/replay.h"
#include "source/postgres/session.h"

namespace pgsink::postgres {

// What earlier attempts at a pass have found out.
struct RetryHints {
  std::set<uint32_t> to_compare;
  std::set<uint32_t> to_empty;
  bool one_at_a_time = false;
  std::optional<Lsn> stop_before;
};

// The session's early_snapshot has been begun. A follower waits for it outside any transaction.
class SnapshotNotReady : public Error {
 public:
  SnapshotNotReady() : Error(sqlstate::kInternal, "the source's snapshot is not ready") {}
};

// One attempt at a pass that writes. Tables that the stream cannot bring up to date are compared
// with a new snapshot, and the others are replayed up to it, so all end at one position.
class CapturePass {
 public:
  CapturePass(CaptureSession& session, const Target& target, const PassRequest& request,
              const RetryHints& hints)
      : session_(session), target_(target), request_(request), hints_(hints) {}

  // Changes `state` only if it succeeds.
  PassResult run(SourceState& state);

  // A slot is made only once every writing transaction on its cluster has ended, ours included. So
  // for a source in this cluster, the snapshot that run() will need is taken beforehand.
  void snapshot_early(const SourceState& state);

 private:
  void read_position(const SourceState& state);
  void read_source();
  void read_catalogs();
  bool must_compare(const CapturedTable& captured, const std::optional<TargetTable>& table) const;
  void await_snapshot();
  std::unique_ptr<Snapshot> take_snapshot();
  void choose_tables();
  void create_publication();
  void publish();
  bool is_in_step(const CapturedTable& captured, const TargetTable& table) const;
  std::optional<TargetTable> open(const CapturedTable& captured) const;
  void replay(std::optional<Lsn> goal);
  std::unique_ptr<TableStream> open_stream(uint32_t oid) const;
  void recheck(const CapturedTable& captured, uint32_t xid) const;
  void compare();
  void store_shape(const CapturedTable& captured, const TargetTable& table);
  void count(const CapturedTable& captured, const Tally& tally);

  CaptureSession& session_;
  const Target& target_;
  const PassRequest& request_;
  const RetryHints& hints_;
  std::optional<Position> position_;
  std::optional<SlotStatus> status_;
  std::set<uint32_t> requested_;
  std::set<uint32_t> to_compare_;
  std::map<std::string, Tally> tallies_;
  bool unfinished_ = false;
};

// Throws where the table has changed in a way that only its user can settle.
void require_descent(const Server& server, const CapturedTable& captured, const TableState& state);

}  // namespace pgsink::postgres
