#pragma once

#include <map>

#include "source/sqlite/file_set/file_visitor.h"

namespace pgsink {

// One pass over the queued files of a set. It stores and reports how each visit has ended, and
// queues the file again if that has left something to do.
class FileSetPass {
 public:
  FileSetPass(const Target& target, SourceState& state, const PassRequest& request,
              FileQueue& queue, FileVisitor& visitor, bool is_followers);

  // Returns the sums of each table.
  std::vector<TableResult> run();

 private:
  void visit_until_done();
  void visit_for_a_while();
  void visit(FileQueue::File& file);
  bool waits_for_lock(FileQueue::File& file, const FileVisitor::Visit& visit);
  void report(const FileState& before, FileVisitor::Visit& visit, Instant started);
  void requeue(FileQueue::File& file, const FileVisitor::Visit& visit);
  void warn(const Error& warning);

  const Target& target_;
  SourceState& state_;
  PassRequest request_;  // for each file
  FileQueue& queue_;
  FileVisitor& visitor_;
  const bool is_followers_;
  std::map<std::string, Tally> tallies_;
  int warnings_ = 0;
};

}  // namespace pgsink
