#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "source/postgres/replay.h"
#include "source/postgres/schema_sync.h"

namespace pgsink::postgres {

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
  Lsn read_goal();
  void read_source();
  void bring_up_to_date();
  void stop_at(const NeedsReload& obstacle, const std::set<uint32_t>& blocked);
  void publish();
  void open_feed(Lsn goal);
  void replay(std::optional<Lsn> goal);
  std::unique_ptr<TableStream> open_stream(uint32_t oid) const;
  void require_unaltered(const CapturedTable& captured) const;
  void compare();
  void count(const CapturedTable& captured, const Tally& tally);

  CaptureSession& session_;
  const Target& target_;
  const PassRequest& request_;
  const RetryHints& hints_;
  std::optional<Position> position_;
  std::optional<SlotStatus> status_;
  Comparisons comparisons_;
  std::map<std::string, Tally> tallies_;
  bool is_stopping_ = false;  // it applies what precedes DDL that cannot be followed
  bool unfinished_ = false;
};

}  // namespace pgsink::postgres
