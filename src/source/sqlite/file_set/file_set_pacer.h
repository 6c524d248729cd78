#pragma once

#include "source/pacer.h"
#include "source/sqlite/file_set/file_set_source.h"

namespace pgsink {

// Queues each file of a set as it is written, and asks for a pass while any is due. Where inotify
// cannot watch every directory, it looks at all files about once a second instead.
class FileSetPacer : public Pacer {
 public:
  FileSetPacer(const Settings& settings, FileSetSource& source)
      : settings_(settings), source_(source) {}

  std::optional<PassRequest> due() override;
  void passed(const PassResult& result) override;
  Clock::time_point next_look() const override;
  std::vector<int> descriptors() const override;
  bool is_current() const override { return is_current_; }
  Instant current_at(Instant /*asked_at*/) const override { return source_.looked_at; }

 private:
  void take_in_events(FileQueue* queue);
  void search(FileQueue* queue);

  const Settings& settings_;
  FileSetSource& source_;
  DirectoryEvents events_;
  // The directories may have changed, or some are not watched.
  bool must_search_ = true;
  bool is_current_ = false;
  Clock::time_point next_search_;
  Clock::time_point next_full_pass_;
  bool is_in_full_pass_ = false;
};

}  // namespace pgsink
