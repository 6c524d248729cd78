#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "sink/migration.h"
#include "source/source.h"
#include "source/sqlite/background_survey.h"
#include "source/sqlite/table_pass.h"

namespace pgsink {

// A SQLite file: the kinds apiary and sqlite.
class SqliteSource : public Source {
 public:
  explicit SqliteSource(const Server& server) : server_(server) {}

  Plan plan() override;
  void examine(const Target& target, const Plan& plan, Findings& findings) override;
  PassResult pass(const Target& target, SourceState& state, const PassRequest& request) override;
  void forget_target() override;
  void release(const Target&, SourceState&) override {}  // nothing is ever made beside the file
  std::unique_ptr<Pacer> pacer() override;

  // For a follower, which must not wait while the whole file is hashed: the next pass starts that
  // on a thread, and a full pass after it has finished takes its result.
  void survey_in_background() { wants_survey_ = true; }
  const BackgroundSurvey* background_survey() const { return background_.get(); }

 private:
  struct Opened {
    std::unique_ptr<Snapshot> snapshot;
    TablePlans tables;
    std::vector<std::optional<Relation>> relations;
  };

  void replan(Snapshot& snapshot);
  void require_not_emptied() const;
  Opened open(const Target& target, const TableStates& states, const PassRequest& request);
  PassResult run(const Target& target, const TableStates& states, const PassRequest& request,
                 Opened& opened);
  void check_descent(const PassContext& context, const TableStates& states,
                     std::deque<TablePass>& passes) const;
  void run_tables(const PassContext& context, const TableStates& states,
                  std::deque<TablePass>& passes);

  const Server& server_;
  std::shared_ptr<const SourceSchema> schema_;
  Plan plan_;
  RejectedRows rejected_;

  // These hold only while no other session has run a pass.
  std::map<std::string, RowHashes> recent_rows_;
  std::unique_ptr<BackgroundSurvey> background_;
  bool wants_survey_ = false;
};

}  // namespace pgsink
