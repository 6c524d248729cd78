#pragma once

#include <functional>
#include <string>

#include "source/postgres/capture.h"
#include "source/postgres/lsn.h"
#include "source/postgres/wire.h"

namespace pgsink::postgres {

// The source's definitions have changed since they were read. Starting over mends it.
class OutOfDate : public Error {
 public:
  explicit OutOfDate(const std::string& table);
};

// The source's rows at one moment.
class Snapshot {
 public:
  // For a look at the rows alone.
  explicit Snapshot(const Login& login);
  // That of a temporary slot, which knows its place in the WAL. It waits for every transaction that
  // is writing on the source.
  Snapshot(const Login& login, const std::string& slot);

  // It holds the transactions that commit before this, and no other.
  Lsn lsn() const { return lsn_; }
  const std::string& history() const { return history_; }

  // Whether reading the table in the order of its one key column would cost the source little.
  bool lies_in_key_order(const CapturedTable& table);

  // `receiver` gets each row's reads, in binary form where `binary` allows it, and its rowid.
  void read(const CapturedTable& table, const std::function<bool(size_t)>& binary,
            const std::function<void(const Cells&, int64_t)>& receiver, bool by_key = false);

  // Ends it. With `keeps_slot`, a lasting slot that starts at lsn() takes the temporary one's
  // place.
  void close(bool keeps_slot);

 private:
  void require_unchanged(const CapturedTable& table);

  Connection source_;
  std::string slot_;
  std::string temporary_slot_;
  std::string history_;
  Lsn lsn_ = 0;
};

}  // namespace pgsink::postgres
