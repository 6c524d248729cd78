// Looking at every row on both sides: trusts nothing, and makes the digests anew.
#include <algorithm>

#include "sink/store.h"
#include "sink/table_contents.h"
#include "source/sqlite/table_pass.h"

namespace pgsink {
namespace {

// Rebuilding an index locks its readers out until commit, which only a large load is worth.
constexpr int64_t kRowsWorthIndexBuild = 5000;

// Only a table's first piece is loaded the fastest way, so a piece ends between tables if it can.
constexpr std::chrono::milliseconds kShortestPartOfTable(600);

}  // namespace

std::optional<int64_t> TablePass::rows_to_sweep() const {
  if (!must_sweep_) return std::nullopt;
  return estimate_rows(context_.snapshot, plan_).value_or(kRowsWorthIndexBuild);
}

void TablePass::sweep() {
  const bool writes = !context_.request.dry_run;
  const bool resumes = std::exchange(state_.loading, false);
  Selection selection{.takes_odd_keys = true,
                      .cuts_blocks = writes && !trusted_,
                      .may_leave_json = table_.is_direct(),
                      .consumer_is_fast = table_.is_direct()};
  if (resumes) {
    selection.range.first = state_.last_rowid.value() + 1;
  } else {
    start_afresh();
  }
  if (is_keyed_by_rowid()) {
    selection.absent_above = highest_key(table_);
    selection.all_absent = !selection.absent_above;
    // Only such a load can go on where it stopped, without a look at the rows before.
    if (const auto piece = context_.request.piece; piece && (resumes || selection.all_absent)) {
      selection.stop_at = std::chrono::steady_clock::now() + std::max(*piece, kShortestPartOfTable);
    }
  } else {
    selection.all_absent = is_empty(table_);
  }

  const bool may_hold_extras = plan_.deletes != Deletes::Keep && !selection.all_absent && !resumes;
  const int64_t unmarked_rows = may_hold_extras ? count_unmarked(table_) : 0;

  rows_estimated_ = estimate_rows(context_.snapshot, plan_);
  if (writes && selection.all_absent && may_postpone_indexes()) {
    load_ = rows_->begin_load(is_keyed_by_rowid());
  }
  must_sweep_ = false;
  knows_if_emptied_ = true;
  sweeping_ = true;
  report_progress(0);
  read(selection);
  Body build_indexes = load_ ? std::exchange(load_, nullptr)->finish() : nullptr;
  context_.chores.do_all();  // they hold memory
  if (build_indexes) context_.chores.add(std::move(build_indexes));
  // Each row met accounts for one stored row, so the counts tell whether any is left over.
  if (unmarked_rows > applier_.unmarked_rows_met()) remove_extra_rows(Applier::Round::First);
  sweeping_ = false;
  swept_ = true;
  swept_whole_ = !resumes && !state_.loading;
  if (writes && plan_.table_class == TableClass::OpenRow) {
    context_.chores.add([this] { index_unsettled_rows(table_); });
  }
}

// A trigger on one of our own tables could read this one meanwhile.
bool TablePass::may_postpone_indexes() const {
  const Target& target = context_.target;
  return shape_.keys_can_be_plain && target.quarantine.value().plain &&
         target.digests.value().plain &&
         rows_estimated_.value_or(kRowsWorthIndexBuild) >= kRowsWorthIndexBuild;
}

void TablePass::start_afresh() {
  applier_.forget_rows();
  state_.odd_keys = false;
  state_.watermark.reset();
  state_.next_slice.reset();
  holds_watermark_ = false;
  moved_keys_.reset();
  recheck_.clear();
  now_waiting_.clear();
  if (waiting_) waiting_->clear();
  if (!context_.request.dry_run) ledger_.clear();
  changed_blocks_ = true;
}

void TablePass::report_progress(size_t more_rows) {
  rows_done_ += static_cast<int64_t>(more_rows);
  store().show_progress(context_.target.server().oid, plan_.name, rows_done_, rows_estimated_);
}

void TablePass::remove_extra_rows(Applier::Round round) {
  const size_t parts = plan_.key.size();
  std::vector<uint32_t> types;
  for (const size_t column : plan_.key) types.push_back(shape_.type_oids[column]);
  Rows extras(types);
  std::vector<std::string_view> source_keys;
  std::optional<SourceRows> source;
  if (shape_.keys_can_be_plain) source.emplace(context_.snapshot, plan_, SourceRows::By::Key);
  each_key(table_, WhichRows::All, [&](RowView stored) {
    if (applier_.has_met_key({stored.values, parts})) return;
    const std::string key = source ? plain_key({stored.values + parts, parts}) : "";
    if (source && source->find(key)) return;
    const size_t row = extras.add();
    for (size_t part = 0; part < parts; ++part) {
      extras.set(row, part, table_.type(plan_.key[part]).copy(stored.values[part], extras.arena));
    }
    source_keys.push_back(varlena_payload(varlena_datum(key, extras.arena)));
  });
  context_.snapshot.require_intact();

  Batch batch(shape_.type_oids);
  for (size_t extra = 0; extra < extras.size(); ++extra) {
    const size_t row = batch.rows.add();
    for (size_t part = 0; part < parts; ++part) {
      batch.rows.set(row, plan_.key[part], extras[extra].values[part]);
    }
    if (const auto column = table_.deleted_at())
      batch.rows.set(row, *column, static_cast<Datum>(shape_.now));
    batch.facts.push_back({.key = source_keys[extra], .presence = Presence::Gone});
    if (batch.facts.size() == shape_.batch_size || extra + 1 == extras.size()) {
      consume(batch, round, true);
      batch.clear();
    }
  }
}

}  // namespace pgsink
