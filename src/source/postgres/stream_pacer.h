#pragma once

#include <cstdint>

#include "source/pacer.h"
#include "source/postgres/session.h"

namespace pgsink::postgres {

// Asks for a pass as soon as a transaction arrives, and for a look at the source's catalogs every
// `interval`. Between passes it tells the slot what has become durable, and measures the lag. It
// also does the waiting for a snapshot, which thus holds no transaction open on the target.
class StreamPacer : public Pacer {
 public:
  explicit StreamPacer(CaptureSession& session) : session_(session) {}

  std::optional<PassRequest> due() override;
  void passed(const PassResult& result) override;
  Clock::time_point next_look() const override;
  std::vector<int> descriptors() const override;
  bool is_current() const override { return current_at_ != 0; }
  Instant current_at(Instant /*asked_at*/) const override { return current_at_; }

 private:
  // A position, and the place in the target's WAL at which it was committed.
  struct Stored {
    Lsn position = 0;
    uint64_t wal = 0;
  };

  bool ticks();
  std::optional<Depth> watch_snapshot();
  std::optional<Depth> watch_stream();
  void confirm();

  CaptureSession& session_;
  Stored latest_;
  // Only this is confirmed, since by now its commit has usually been flushed without our asking.
  Stored at_last_tick_;
  Stored confirmed_;
  Clock::time_point next_tick_;
  Clock::time_point next_catalog_check_;
  Instant current_at_ = 0;
  bool unfinished_ = false;
};

}  // namespace pgsink::postgres
