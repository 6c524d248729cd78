#pragma once

#include <functional>
#include <string>

#include "source/postgres/capture.h"
#include "source/postgres/timeline.h"
#include "source/postgres/wire.h"

namespace pgsink::postgres {

// The source's rows at one moment.
class Snapshot {
 public:
  // An ordinary snapshot, which has no LSN and needs no slot.
  explicit Snapshot(const Login& login);
  // The snapshot of a new temporary slot, which has an LSN. It is ready once the transactions
  // that are writing on the source have ended.
  Snapshot(const Login& login, const std::string& slot);

  // Does not wait.
  bool is_ready();
  void await() { source_.await_input(); }
  int descriptor() const { return source_.descriptor(); }
  // A sentence that names the transaction which it waits for; empty if there is none.
  std::string obstacle(Connection& other) const;

  // It holds the transactions that commit before this, and no other.
  Lsn lsn() const { return lsn_; }
  Instant begun_at() const { return begun_at_; }
  const Timeline& timeline() const { return timeline_.value(); }

  // Whether reading the table in the order of its one key column would cost the source little.
  bool lies_in_key_order(const CapturedTable& table);

  // `receiver` gets each row's reads, in binary form where `binary` allows it, and its rowid.
  void read(const CapturedTable& table, const std::function<bool(size_t)>& binary,
            const std::function<void(const Cells&, int64_t)>& receiver, bool by_key = false);

  // Ends it, and confirms `durable` to the lasting slot, which a pass that only compares has not
  // read.
  void close(Lsn durable);
  // Ends it, and makes the lasting slot anew, starting at lsn().
  void close_keeping_slot();

 private:
  bool has_its_names(const SourceRelation& table);
  void require_unchanged(const CapturedTable& table);

  Connection source_;
  std::string slot_;
  std::string temporary_slot_;
  std::optional<Timeline> timeline_;
  Instant begun_at_ = current_instant();
  Lsn lsn_ = 0;
};

}  // namespace pgsink::postgres
