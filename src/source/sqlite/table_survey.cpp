// Looking by digests: sees every change in the source, and trusts that the target was left alone.
#include <algorithm>

#include "source/sqlite/suspects.h"
#include "source/sqlite/table_pass.h"

namespace pgsink {

std::optional<TableSurvey> TablePass::prepare_survey() {
  if (trusted_ || must_sweep_) return std::nullopt;
  BlockDigests digests = ledger_.digests();
  // Rows without a block: the table was empty at the last full pass, or somebody has deleted them.
  const bool had_rows =
      state_.last_rowid || (state_.holds_rows && plan_.deletes == Deletes::Mirror);
  if (digests.empty() && had_rows) return std::nullopt;
  std::vector<std::string> recheck = ledger_.keys(Ledger::List::Recheck);
  recheck.insert(recheck.end(), recheck_.begin(), recheck_.end());
  return TableSurvey(plan_, std::move(digests), recheck);
}

void TablePass::survey_now() {
  std::optional<TableSurvey> survey = prepare_survey();
  if (!survey) {
    must_sweep_ = true;
    return;
  }
  survey->run(context_.snapshot);
  reconcile(*survey);
}

// The rows are read from this pass's snapshot, which may be newer than the survey's. One that has
// changed again in between stays listed for a recheck.
void TablePass::reconcile(const TableSurvey& survey) {
  // Only a full pass owes refused rows another try, which for odd keys takes a sweep.
  const bool owes_retries =
      !survey.recheck().empty() && (context_.request.depth == Depth::Full || !state_.odd_keys);
  if (must_sweep_ || (survey.found_no_change() && !owes_retries)) return;
  if (survey.gave_up() || state_.odd_keys || !shape_.keys_can_be_plain) {
    must_sweep_ = true;
    return;
  }
  Suspects suspects(survey.changed_blocks());
  ledger_.take_blocks(survey.stale_ids(),
                      [&](std::string_view entries) { suspects.add_stale(entries); });
  ledger_.add_blocks(survey.changed_blocks());
  changed_blocks_ = true;

  for (const auto& [key, hash] : survey.recheck()) suspects.add_listed(key, hash);

  std::erase_if(recheck_, [&](const std::string& key) { return suspects.contains(key); });
  holds_watermark_ = false;
  suspects_ = &suspects;
  read({.locators = suspects.in_reading_order()});
  suspects_ = nullptr;

  std::vector<std::string> settled;
  for (const auto& [key, hash] : survey.recheck()) {
    if (!recheck_.contains(key)) settled.push_back(key);
  }
  ledger_.remove_keys(Ledger::List::Recheck, settled);
}

}  // namespace pgsink
