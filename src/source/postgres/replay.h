#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "source/pacer.h"
#include "source/postgres/feed.h"
#include "source/postgres/table_stream.h"

namespace pgsink::postgres {

// The target has rejected some change of a batch. Replaying one change at a time finds it.
class RefusedBatch : public Error {
 public:
  explicit RefusedBatch(const Error& cause) : Error(cause) {}
};

class RefusedChange : public Error {
 public:
  RefusedChange(const Error& cause, Lsn lsn, bool is_first)
      : Error(cause), transaction(lsn), has_predecessors(!is_first) {}

  Lsn transaction;
  bool has_predecessors;  // in this pass
};

// Applies the feed's transactions, whole and in order, inside the caller's one.
class Replay {
 public:
  struct Limits {
    std::optional<Lsn> goal;  // without one, it ends when nothing more has arrived
    std::optional<Clock::time_point> ends;
    bool one_at_a_time = false;
  };

  // Gives null for a table whose changes are to be passed over.
  using Opener = std::function<std::unique_ptr<TableStream>(uint32_t oid)>;
  // Throws if the source's table was no longer as planned in that transaction.
  using Recheck = std::function<void(const CapturedTable&, uint32_t xid)>;

  Replay(Feed& feed, Lsn start, Opener opener, Recheck recheck)
      : feed_(feed), applied_(start), opener_(std::move(opener)), recheck_(std::move(recheck)) {}

  // Returns false if time ran out.
  bool run(const Limits& limits);

  Lsn applied() const { return applied_; }
  // The end of the last transaction that had a change; zero if none had.
  Lsn last_change() const { return last_change_; }
  void each_stream(const std::function<void(TableStream&)>& visit);

 private:
  struct Route {
    std::unique_ptr<TableStream> stream;
    bool knows_layout = false;
    bool takes_changes = false;  // with that layout
  };

  bool apply_transactions();
  void apply_transaction();
  const Message& next();
  Route& route(uint32_t oid);
  void apply_change(const Message& change);
  void truncate(const std::vector<uint32_t>& oids);
  void keep_order(TableStream& stream);
  void as_one_change(TableStream& stream, bool is_row, const Body& body);
  void flush();

  Feed& feed_;
  Lsn applied_;
  Opener opener_;
  Recheck recheck_;
  Limits limits_;
  std::map<uint32_t, Route> routes_;
  // A change names only the root, but a partition's first one comes right after its description.
  std::optional<uint32_t> just_described_;
  TableStream* last_stream_ = nullptr;
  size_t pending_bytes_ = 0;
  Lsn transaction_ = 0;
  Lsn last_change_ = 0;
  bool is_first_ = true;
};

}  // namespace pgsink::postgres
