#pragma once

#include <optional>

#include "plan/settings.h"
#include "source/sqlite/event_stream.h"
#include "source/sqlite/file_watch.h"
#include "source/sqlite/schedule.h"

namespace pgsink {

class SqliteSource;

// Feeds a Schedule with what happens to a SQLite file.
class FilePacer : public Pacer {
 public:
  FilePacer(const Settings& settings, SqliteSource& replicator);

  std::optional<PassRequest> due() override;
  void passed(const PassResult& result) override;
  Clock::time_point next_look() const override;
  std::vector<int> descriptors() const override;
  bool is_current() const override { return schedule_.has_caught_up(); }

 private:
  void take_in_news();
  PassRequest request_for(Schedule::Work work);

  const Settings& settings_;
  SqliteSource& replicator_;
  Schedule schedule_;
  FileWatch watch_;
  std::optional<EventStream> stream_;
  Clock::time_point created_at_ = Clock::now();
  int64_t wal_bytes_ = 0;
};

}  // namespace pgsink
