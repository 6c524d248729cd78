#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "source/postgres/link.h"
#include "source/postgres/replay.h"

namespace pgsink::postgres {

// What earlier attempts at a pass have found out.
struct Lessons {
  std::set<uint32_t> to_compare;
  std::set<uint32_t> to_empty;
  bool one_at_a_time = false;
  std::optional<Lsn> stop_before;

  bool operator==(const Lessons&) const = default;
};

// The source is in this cluster, and snapshot_early() has not foreseen the need.
class TooLateForSnapshot : public Error {
 public:
  explicit TooLateForSnapshot(const Server& server);
};

// One attempt at a pass that writes. Tables that the stream cannot bring up to date are compared
// with a new snapshot, and the others are replayed up to it, so all end at one position.
class CapturePass {
 public:
  CapturePass(Link& link, const Target& target, const PassRequest& request, const Lessons& lessons)
      : link_(link), target_(target), request_(request), lessons_(lessons) {}

  // Changes `state` only if it succeeds.
  PassResult run(SourceState& state);

  // A slot is made only once every writing transaction on its cluster has ended, ours included. So
  // for a source in this cluster, the snapshot that run() will need is taken beforehand.
  void snapshot_early(const SourceState& state);

 private:
  void read_source();
  void survey();
  bool must_compare(const CapturedTable& captured, const std::optional<TargetTable>& table) const;
  std::unique_ptr<Snapshot> take_snapshot();
  void choose_tables();
  void publish();
  bool is_in_step(const CapturedTable& captured, const TargetTable& table) const;
  std::optional<TargetTable> open(const CapturedTable& captured) const;
  void replay(std::optional<Lsn> goal);
  std::unique_ptr<TableStream> open_stream(uint32_t oid) const;
  void recheck(const CapturedTable& captured) const;
  void compare();
  void store_shape(const CapturedTable& captured, const TargetTable& table);
  void count(const CapturedTable& captured, const Tally& tally);

  Link& link_;
  const Target& target_;
  const PassRequest& request_;
  const Lessons& lessons_;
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
