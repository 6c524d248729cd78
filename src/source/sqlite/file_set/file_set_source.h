#pragma once

#include <optional>

#include "source/source.h"
#include "source/sqlite/file_set/file_visitor.h"
#include "source/sqlite/file_set/target_record.h"

namespace pgsink {

// The files that match a server's option `databases`. A call's pass visits each one that has
// changed. A follower's pass visits those that its pacer has queued, for a short while.
class FileSetSource : public Source {
 public:
  explicit FileSetSource(const Server& server)
      : server_(server), pattern_(server.settings), visitor_(server, pattern_) {}

  PassResult pass(const Target& target, SourceState& state, const PassRequest& request) override;
  TablePlans tables_of_pass(const PassRequest& request) override;
  void forget_target() override;
  void release(const Target&, SourceState&) override {}
  std::unique_ptr<Pacer> pacer() override;

  // For the pacer.
  const FilePattern& pattern() const { return pattern_; }
  // Null until a pass has read the files' states.
  FileQueue* queue() { return queue_ ? &*queue_ : nullptr; }
  // Whatever was written before this time has been queued.
  Instant looked_at = 0;
  // Every write since the last look at all files has been reported.
  bool were_watched = false;

 private:
  void look_at_all(const Target& target, const PassRequest& request);
  bool has_database();

  const Server& server_;
  const FilePattern pattern_;
  FileVisitor visitor_;
  std::optional<FileQueue> queue_;
  std::optional<TargetRecord> record_;
  bool is_followed_ = false;
};

}  // namespace pgsink
