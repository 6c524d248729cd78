#pragma once

#include <deque>

#include "source/postgres/connection.h"
#include "source/postgres/lsn.h"
#include "values/time.h"

namespace pgsink::postgres {

// Finds the last moment at which the source had nothing that the target lacks. A stream that is
// alive does not prove that: its sender may be far behind. So the source is asked where its WAL
// ends, and the target counts as current up to the time of asking once it has come that far.
class LagMeter {
 public:
  // The transactions that had committed at `time` all lie before `end`.
  void note(Instant time, Lsn end) { samples_.push_back({time, end}); }

  // Neither waits. collect() returns whether an answer has come.
  void ask(Connection& source) {
    if (source.is_asking()) return;
    collect(source);
    asked_at_ = current_instant();
    source.ask("SELECT pg_current_wal_flush_lsn()");
  }

  bool collect(Connection& source) {
    const std::optional<Record> end = source.answer();
    if (end) note(asked_at_, parse_lsn(end->text(0)));
    return end.has_value();
  }

  // For a target that has every transaction before `reached`. Zero if no such moment is known.
  Instant current_at(Lsn reached) {
    for (; !samples_.empty() && samples_.front().end <= reached; samples_.pop_front()) {
      current_at_ = std::max(current_at_, samples_.front().time);
    }
    return current_at_;
  }

 private:
  struct Sample {
    Instant time;
    Lsn end;
  };

  std::deque<Sample> samples_;
  Instant asked_at_ = 0;
  Instant current_at_ = 0;
};

}  // namespace pgsink::postgres
