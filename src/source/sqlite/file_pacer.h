#pragma once

#include "plan/settings.h"
#include "source/pacer.h"
#include "source/sqlite/event_stream.h"
#include "source/sqlite/file_watch.h"

namespace pgsink {

class SqliteSource;

// Asks for a pass as soon as the file has a new commit. Every `interval` it asks for one that also
// looks at the target tables of an unchanged source, and so notices one that was truncated.
class FilePacer : public Pacer {
 public:
  FilePacer(const Settings& settings, const SqliteSource& source);

  std::optional<PassRequest> due() override;
  void passed(const PassResult& result) override;
  Clock::time_point next_look() const override;
  std::vector<int> descriptors() const override;
  bool is_current() const override;

 private:
  void take_in_news();

  const Settings& settings_;
  const SqliteSource& source_;
  FileWatch watch_;
  std::optional<EventStream> stream_;
  bool has_news_ = true;
  Depth depth_ = Depth::Full;  // of the last pass
  Clock::time_point began_at_;
  Clock::time_point written_at_;
  Clock::time_point not_before_;
  Clock::time_point next_full_pass_;
  std::optional<Clock::time_point> loading_since_;
};

}  // namespace pgsink
