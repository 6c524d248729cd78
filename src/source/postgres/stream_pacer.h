#pragma once

#include <cstdint>

#include "source/pacer.h"
#include "source/postgres/link.h"

namespace pgsink::postgres {

// Asks for a pass as soon as a transaction arrives, and for a look at the source's catalogs every
// `interval`. Between passes it tells the slot what has become durable.
class StreamPacer : public Pacer {
 public:
  explicit StreamPacer(Link& link) : link_(link) {}

  std::optional<PassRequest> due() override;
  void passed(const PassResult& result) override;
  Clock::time_point next_look() const override;
  std::vector<int> descriptors() const override { return {link_.feed->descriptor()}; }
  bool is_current() const override;

 private:
  // A position whose commit has had time to reach the disk unaided.
  struct Stored {
    Lsn position = 0;
    uint64_t wal = 0;
  };

  bool has_news();
  void confirm();

  Link& link_;
  Stored latest_;
  Stored ripe_;
  Lsn confirmed_ = 0;
  Clock::time_point next_confirmation_;
  Clock::time_point next_survey_;
  bool unfinished_ = false;
};

}  // namespace pgsink::postgres
