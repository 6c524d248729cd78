#include "source/sqlite/table_pass.h"

#include <algorithm>

#include "plan/plan_lookup.h"
#include "rows/key.h"
#include "sink/constraints.h"
#include "sink/table_contents.h"

namespace pgsink {
namespace {

bool key_finds_one_row(const TablePlan& plan) {
  std::vector<std::string> names;
  for (const size_t column : plan.key) names.push_back(plan.columns[column].source_name);
  return names == std::vector{plan.source.rowid_name} ||
         (plan.source.key_is_searchable &&
          std::ranges::is_permutation(names, plan.source.primary_key));
}

RowShape shape_of(const TargetTable& table, const Settings& settings) {
  const TablePlan& plan = table.plan();
  RowShape shape{.plan = &plan,
                 .type_oids = table.type_oids(),
                 .keys_can_be_plain = key_finds_one_row(plan),
                 .ascii_quarantine = !store().session().utf8,
                 .instance = settings.instance,
                 .now = current_instant(),
                 .batch_size = settings.batch_size};
  for (size_t column = 0; column < plan.columns.size(); ++column) {
    const ColumnType& type = table.type(column);
    shape.forms.push_back(type.form());
    if (is_key(plan, column)) {
      shape.keys_can_be_plain &= can_be_plain(type.form()) && type.description().base_typmod < 0;
    } else if (table.takes_lz4(column) && !type.needs_adapting()) {
      shape.lz4_columns.push_back(column);
    }
  }
  return shape;
}

// Digests and quarantine entries are lost with their tables, too.
int64_t fingerprint_of(const TargetTable& table, const Target& target) {
  if (!target.digests || !target.quarantine) return 0;
  return table.fingerprint() ^
         static_cast<int64_t>(target.digests->storage + target.quarantine->storage);
}

std::vector<size_t> replicated(const TablePlan& plan, const std::vector<std::string>& names) {
  std::vector<size_t> columns;
  for (const std::string& name : names) {
    if (const auto column = column_index(plan, name)) columns.push_back(*column);
  }
  return columns;
}

}  // namespace

TablePass::TablePass(const PassContext& context, const TablePlan& plan, Relation relation,
                     TableState state)
    : context_(context),
      plan_(plan),
      table_(context.target.settings(), plan, std::move(relation)),
      rows_(store().open_rows(table_)),
      stored_state_(state),
      state_(std::move(state)),
      shape_(shape_of(table_, context.target.settings())),
      ledger_(context.target, plan.name),
      quarantine_(context.target, plan.name),
      applier_(table_, *rows_, context.request.dry_run ? nullptr : &quarantine_),

      trusted_(plan.table_class == TableClass::AppendOnly && plan.deletes == Deletes::Keep &&
               plan.source.autoincrement && is_keyed_by_rowid()) {
  const PassRequest& request = context.request;
  if (state_.fingerprint != fingerprint_of(table_, context.target) ||
      request.depth == Depth::Sweep || (state_.loading && !request.piece)) {
    state_.loading = false;
    state_.fingerprint.reset();
  }
  must_sweep_ = !state_.fingerprint || state_.loading;
  if (request.depth == Depth::Full) notice_emptied_target();
  if (plan.table_class == TableClass::OpenRow && !plan.filters.empty() && !request.dry_run) {
    const std::vector<std::string> keys = ledger_.keys(Ledger::List::Waiting);
    now_waiting_ = waiting_.emplace(keys.begin(), keys.end());
  }
}

// A DELETE of everything, or a crash under an unlogged table, leaves the fingerprint as it was. It
// shows only until the next row is written.
void TablePass::notice_emptied_target() {
  if (std::exchange(knows_if_emptied_, true) || must_sweep_) return;
  must_sweep_ = state_.holds_rows && is_empty(table_);
}

bool TablePass::is_keyed_by_rowid() const {
  return plan_.key.size() == 1 &&
         plan_.columns[plan_.key[0]].source_name == plan_.source.rowid_name &&
         is_integer(shape_.forms[plan_.key[0]]);
}

void TablePass::guard_archive(Descent descent, const Lineage& lineage) {
  const std::optional<int64_t> old_sequence = std::exchange(state_.sequence, lineage.sequence);
  state_.anchors = lineage.anchors;
  if (context_.request.reload == Reload::Overwriting || !is_keyed_by_rowid()) return;

  ArchiveGuard& guard = applier_.guard;
  guard.immutable_columns = replicated(plan_, plan_.identity);
  if (old_sequence || descent == Descent::Replaced) {
    std::ranges::copy(replicated(plan_, plan_.content),
                      std::back_inserter(guard.immutable_columns));
  }
  if (!old_sequence || descent == Descent::Replaced) {
    const std::optional<int64_t> highest = highest_key(table_);
    if (highest > lineage.sequence) throw ArchiveConflict(plan_.name, *highest);
    return;
  }
  guard.rowids.last = old_sequence;
  // In the same file, ids that were used and deleted never come back.
  if (descent == Descent::Same && state_.last_rowid) guard.rowids.first = *state_.last_rowid + 1;
  compares_top_ = descent == Descent::Unknown;
}

void TablePass::run(const Hints& hints) {
  const bool full = context_.request.depth == Depth::Full;
  if (must_sweep_ && context_.piece_is_over()) {
    state_ = stored_state_;
    return;
  }
  if (!table_.is_direct()) context_.chores.do_all();  // a policy may read any table
  top_ = row_from_top(context_.snapshot, plan_);
  if (!context_.request.dry_run) check_constraints_at_once(table_);
  if (!must_sweep_ && compares_top_) compare_slice(state_.last_rowid);

  if (!must_sweep_) {
    const bool selects = !full || trusted_ || hints.survey_is_older;
    const bool covered = selects && select(hints);
    if (full && trusted_ && covered) {
      compare_slice(state_.next_slice);
    } else if (hints.survey != nullptr && (covered || !selects)) {
      reconcile(*hints.survey);
    } else if (full || !covered) {
      survey_now();
    }
  }
  if (must_sweep_) sweep();
  if (hints.recent_rows != nullptr && (changed_blocks_ || full)) hints.recent_rows->clear();
}

void TablePass::read(const Selection& selection, Applier::Round round) {
  if (selection.locators && selection.locators->empty()) return;
  notice_emptied_target();
  if (must_sweep_) return;
  Chores* const chores = load_ && load_->runs_only_our_code() ? &context_.chores : nullptr;
  if (chores == nullptr) context_.chores.do_all();
  cutting_blocks_ = selection.cuts_blocks;
  changed_blocks_ |= cutting_blocks_;
  const ReadSummary summary = read_rows(
      context_.snapshot, shape_, selection, [&](Batch& batch) { consume(batch, round); }, chores);
  cutting_blocks_ = false;
  if (summary.met_odd_key) (selection.takes_odd_keys ? state_.odd_keys : must_sweep_) = true;
  if (summary.stopped_after) {
    state_.loading = true;
    top_ = row_from_top(context_.snapshot, plan_, summary.stopped_after);
  }
  if (holds_watermark_ || !summary.highest_cursor) return;
  // One row dated in the future must not hide the ones that follow it.
  const int64_t reached = plan_.cursor_is_time ? std::min(*summary.highest_cursor, shape_.now)
                                               : *summary.highest_cursor;
  state_.watermark = std::max(state_.watermark.value_or(reached), reached);
}

void TablePass::read_keys(const std::vector<std::string>& keys, Selection selection) {
  std::vector<Locator>& locators = selection.locators.emplace();
  locators.reserve(keys.size());
  for (const std::string& key : keys) locators.push_back({key});
  read(selection);
}

void TablePass::consume(Batch& batch, Applier::Round round, bool adapted) {
  applier_.apply(batch, round, adapted, load_.get());
  if (sweeping_) report_progress(batch.facts.size());
  if (trusted_ || context_.request.dry_run) return;
  if (!ledger_.add_blocks(batch.blocks)) {
    for (const Block& block : batch.blocks) {
      each_entry(block.entries, [&](std::string_view key, uint64_t) { recheck_.emplace(key); });
    }
  }
  for (const RowFacts& facts : batch.facts) note_for_ledger(facts, round);
}

void TablePass::note_for_ledger(const RowFacts& facts, Applier::Round round) {
  if (round != Applier::Round::First || facts.key.empty()) return;
  bool outdates_block = facts.disturbed && !sweeping_ && !cutting_blocks_;
  if (suspects_ != nullptr) {
    const std::optional<uint64_t> hash = suspects_->hash_of(std::string(facts.key));
    outdates_block = facts.presence == Presence::Gone ? hash.has_value() : hash != facts.hash;
  }
  if (outdates_block) recheck_.emplace(facts.key);

  if (!waiting_) return;
  if (facts.unsettled) {
    now_waiting_.emplace(facts.key);
  } else if (!now_waiting_.empty()) {
    now_waiting_.erase(std::string(facts.key));
  }
}

std::string TablePass::plain_key(std::span<const Datum> values) const {
  std::string key;
  for (size_t part = 0; part < plan_.key.size(); ++part) {
    append_key_part(key, plain_part(values[part], shape_.forms[plan_.key[part]]));
  }
  return key;
}

RetryTable TablePass::for_retries() {
  if (swept_whole_) quarantine_.drop_unclaimed(table_);
  return {
      applier_, quarantine_,
      [this](std::vector<Locator> rows, bool describes_all, const auto& consume) {
        read_rows(
            context_.snapshot, shape_,
            {.locators = std::move(rows), .takes_odd_keys = true, .describes_all = describes_all},
            [&](Batch& batch) {
              consume(batch);
              for (const RowFacts& facts : batch.facts) {
                if (facts.disturbed && !trusted_) recheck_.emplace(facts.key);
              }
            });
      },
      [this] { remove_extra_rows(Round::Again); }};
}

void TablePass::store_ledger_lists() {
  ledger_.add_keys(Ledger::List::Recheck, {recheck_.begin(), recheck_.end()});
  if (!waiting_) return;
  std::vector<std::string> added;
  std::vector<std::string> removed;
  std::ranges::set_difference(now_waiting_, *waiting_, std::back_inserter(added));
  std::ranges::set_difference(*waiting_, now_waiting_, std::back_inserter(removed));
  ledger_.add_keys(Ledger::List::Waiting, added);
  ledger_.remove_keys(Ledger::List::Waiting, removed);
}

void TablePass::finish() {
  if (must_sweep_) return;  // left for a later piece
  store_ledger_lists();

  const Tally& done = applier_.tally;
  state_.server = context_.target.server().name();
  if (swept_) state_.fingerprint = fingerprint_of(table_, context_.target);
  state_.last_rowid = top_ ? std::optional(top_->rowid) : std::nullopt;
  state_.last_key = top_ ? top_->key : "";
  state_.rows_written += done.written;
  state_.rows_quarantined += done.quarantined;
  if (done.written > 0) state_.last_change_at = shape_.now;
  if (swept_whole_ ||
      (done.written > 0 && (!state_.holds_rows || plan_.deletes == Deletes::Mirror))) {
    state_.holds_rows = !is_empty(table_);
  }
  if (state_ != stored_state_) write_table_state(context_.target, plan_, state_);
}

}  // namespace pgsink
