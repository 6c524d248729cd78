#include "source/sqlite/background_survey.h"

namespace pgsink {

BackgroundSurvey::BackgroundSurvey(const std::string& path, std::vector<TableSurvey> surveys)
    : surveys_(std::move(surveys)),
      path_(path),
      worker_([this] { run(); }, [this] { abandoned_ = true; }) {}

void BackgroundSurvey::run() {
  const auto start = std::chrono::steady_clock::now();
  try {
    // A snapshot for each table gives the owner's checkpoints a turn in between.
    for (; completed_ < surveys_.size(); ++completed_) {
      Snapshot snapshot(path_);
      surveys_[completed_].run(snapshot);
    }
  } catch (const Error&) {
    surveys_.erase(surveys_.begin() + static_cast<ptrdiff_t>(completed_), surveys_.end());
  }
  elapsed_ = std::chrono::steady_clock::now() - start;
}

std::vector<TableSurvey> BackgroundSurvey::take_results() {
  worker_.finish();
  std::erase_if(surveys_,
                [&](const TableSurvey& survey) { return discarded_.contains(survey.table()); });
  return std::move(surveys_);
}

}  // namespace pgsink
