#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "source/sqlite/table_pass.h"

namespace pgsink {

// Runs the tables of a pass one after another, while a second thread scans or surveys those that
// are still to come.
class Turns {
 public:
  // `older` are surveys from before the pass's snapshot. Without them a full pass makes its own.
  Turns(const PassContext& context, std::deque<TablePass>& tables,
        std::optional<std::vector<TableSurvey>> older);

  // `visit` completes the hints and runs the table.
  void run(const std::function<void(TablePass&, TablePass::Hints)>& visit);

 private:
  // Children follow their parents.
  enum class Stage { Ready, Reading, Child, Sweep };

  struct Turn {
    TablePass* table;
    const TableSurvey* survey;
    std::vector<ReadJob> jobs;
    std::pair<Stage, int64_t> rank;
  };

  Turn turn_of(TablePass& table);

  const PassContext& context_;
  std::deque<TablePass>& tables_;
  bool surveys_are_older_;
  std::vector<TableSurvey> surveys_;
  std::vector<Turn> turns_;
  std::optional<SharedWork> work_;
};

std::vector<TableSurvey> prepare_surveys(std::deque<TablePass>& tables);
TablePass* find_table(std::deque<TablePass>& tables, const std::string& source_name);

}  // namespace pgsink
