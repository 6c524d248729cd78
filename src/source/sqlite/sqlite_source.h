#pragma once

#include "sink/digest_table.h"
#include "sink/record_cache.h"
#include "source/source.h"
#include "source/sqlite/file/read_attempts.h"
#include "source/sqlite/file_pass.h"
#include "source/sqlite/plan_fitter.h"

namespace pgsink {

// A SQLite file: the kinds apiary and sqlite. It runs each pass, and runs it again if the owner has
// overwritten what it was reading.
class SqliteSource : public SingleSource {
 public:
  explicit SqliteSource(const Server& server,
                        std::chrono::milliseconds patience = FileImage::kPatience)
      : server_(server), file_(server.settings, patience) {}

  Plan plan() override;
  Plan plan_for(const Target& target) override;
  void examine(const Target& target, const Plan& plan, Findings& findings) override;
  PassResult pass(const Target& target, SourceState& state, const PassRequest& request) override;
  TablePlans tables_of_pass(const PassRequest& request) override {
    return select_tables(file_.plan(), request.tables);
  }
  void forget_target() override;
  void release(const Target&, SourceState&) override {}  // nothing is ever made beside the file
  std::unique_ptr<Pacer> pacer() override;

  // For a set of files, after a pass.
  const SourceFile& file() const { return file_; }
  bool had_rows_to_retry() const { return rejected_.were_waiting(); }

  // For the pacer. The commit that the last pass read.
  const FilePosition& position() const { return position_; }
  // Whether no later commit can show without another write to the file.
  bool has_read_all_writes() const { return has_read_all_writes_; }
  // Whether the last pass has left a gap in the WAL to be closed.
  bool has_gap() const { return has_gap_; }
  // When work that it has put off is due, though the file may not have changed.
  std::optional<Clock::time_point> next_work() const;

 private:
  // Runs `body` with the file open, once.
  void attempt(const std::function<void(bool has_same_schema)>& body);
  void until_read(const std::function<void(bool has_same_schema)>& body);
  PassResult run(const Target& target, SourceState& state, const PassRequest& request,
                 bool has_same_schema);
  RecordCache& records_in(DigestTable& digests);
  void require_tables();

  const Server& server_;
  SourceFile file_;
  PlanFitter fitter_{file_};
  ReadAttempts attempts_;
  RejectedRows rejected_;
  FilePosition position_;
  // These hold only while no other session has run a pass.
  std::optional<TargetMemory> memory_;
  std::optional<RecordCache> records_;
  std::unique_ptr<BackgroundComparison> background_;  // only for a follower
  bool has_gap_ = false;
  bool has_read_all_writes_ = false;
};

}  // namespace pgsink
