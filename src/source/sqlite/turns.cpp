#include "source/sqlite/turns.h"

#include <algorithm>

namespace pgsink {

std::vector<TableSurvey> prepare_surveys(std::deque<TablePass>& tables) {
  std::vector<TableSurvey> surveys;
  for (TablePass& table : tables) {
    if (std::optional<TableSurvey> survey = table.prepare_survey()) {
      surveys.push_back(std::move(*survey));
    }
  }
  return surveys;
}

TablePass* find_table(std::deque<TablePass>& tables, const std::string& source_name) {
  const auto found = std::ranges::find_if(
      tables, [&](const TablePass& table) { return table.plan().source.name == source_name; });
  return found == tables.end() ? nullptr : &*found;
}

Turns::Turns(const PassContext& context, std::deque<TablePass>& tables,
             std::optional<std::vector<TableSurvey>> older)
    : context_(context), tables_(tables), surveys_are_older_(older.has_value()) {
  if (older) {
    surveys_ = std::move(*older);
  } else if (context.request.depth == Depth::Full) {
    surveys_ = prepare_surveys(tables);
  }
  for (TablePass& table : tables) turns_.push_back(turn_of(table));
  std::ranges::stable_sort(turns_, {}, &Turn::rank);
  std::vector<ReadJob> jobs;
  for (const Turn& turn : turns_) jobs.insert(jobs.end(), turn.jobs.begin(), turn.jobs.end());
  work_.emplace(std::move(jobs), context.snapshot);
}

Turns::Turn Turns::turn_of(TablePass& table) {
  const auto found = std::ranges::find(surveys_, table.plan().name, &TableSurvey::table);
  TableSurvey* survey = found != surveys_.end() ? &*found : nullptr;
  Turn turn{&table, survey};
  const Depth depth = context_.request.depth;
  if (depth != Depth::Full || surveys_are_older_) {
    turn.jobs = table.prepare_scans(depth != Depth::Quick);
  } else if (survey != nullptr) {
    turn.jobs = {[survey](Snapshot& snapshot) { survey->run(snapshot); }};
  }

  if (const std::optional<int64_t> rows = table.rows_to_sweep()) {
    // The smallest first, so that its indexes are built while a larger one is read.
    turn.rank = {Stage::Sweep, *rows};
  } else if (table.plan().parent) {
    turn.rank = {Stage::Child, 0};
  } else if (!turn.jobs.empty()) {
    // The longest first, so that two threads finish together.
    turn.rank = {Stage::Reading, survey != nullptr ? -static_cast<int64_t>(survey->weight()) : 0};
  }
  return turn;
}

void Turns::run(const std::function<void(TablePass&, TablePass::Hints)>& visit) {
  size_t jobs = 0;
  for (const Turn& turn : turns_) {
    jobs += turn.jobs.size();
    work_.value().complete(jobs);
    const auto& parent = turn.table->plan().parent;
    visit(*turn.table, {.survey = turn.survey,
                        .survey_is_older = surveys_are_older_,
                        .parent = parent ? find_table(tables_, parent->parent_table) : nullptr});
  }
  work_.value().finish();
  context_.chores.do_all();
}

}  // namespace pgsink
