#include "sink/applier.h"

#include <fmt/core.h>

#include <algorithm>

#include "rows/compress.h"
#include "sink/adapt.h"
#include "sink/key_image.h"

namespace pgsink {
namespace {

constexpr size_t kRowsWorthGuessing = 32;
constexpr size_t kSampledRows = 8;

}  // namespace

ArchiveConflict::ArchiveConflict(const std::string& table, int64_t id)
    : Error(sqlstate::kNotInPrerequisiteState,
            fmt::format("Row {} of {} is not the row that was copied under that id.", id, table)) {}

Applier::Applier(const TargetTable& table, TableRows& rows, QuarantineLog* quarantine)
    : table_(table),
      rows_(rows),
      writer_(table, rows),
      retention_(Retention::of(table.plan(), table.relation())) {
  if (quarantine != nullptr) settlement_.emplace(table, *quarantine);
}

void Applier::apply(Batch& batch, Round round, bool adapted, FirstLoad* load) {
  store().check_interrupts();
  verdicts_.assign(batch.facts.size(), {});
  if (batch.facts.empty()) return;
  if (!adapted) {
    for (const uint32_t row : adapt_batch(table_, batch)) verdicts_[row].rejection = Retry::Blocked;
  }
  if (round == Round::First) refuse_collisions(batch);
  insert_likely_new(batch);
  compare(batch);
  for (size_t row = 0; row < batch.facts.size(); ++row) {
    // An expired row that the target still has is kept current until it is removed with the others.
    if (!verdicts_[row].exists && has_expired(batch, row))
      batch.facts[row].presence = Presence::FilteredOut;
    decide(batch.facts[row], verdicts_[row], round);
  }
  if (settlement_ || all_or_nothing) write({batch, verdicts_, load}, round);
  if (settlement_) settlement_->settle(batch, verdicts_, round, tally);
}

void Applier::forget_rows() {
  odd_keys_met_ = {};
  unmarked_rows_met_ = 0;
  reads_whole_table_ = true;
  if (settlement_) settlement_->queue = {};
}

bool Applier::has_met_key(std::span<const Datum> key) const {
  return !odd_keys_met_.empty() &&
         odd_keys_met_.contains(key_hash(table_, [&](size_t part) { return key[part]; }));
}

bool Applier::has_expired(const Batch& batch, size_t row) const {
  return retention_ && batch.facts[row].presence == Presence::Selected &&
         retention_->has_expired(batch.rows[row]);
}

void Applier::refuse_collisions(Batch& batch) {
  for (size_t row = 0; row < batch.facts.size(); ++row) {
    RowFacts& facts = batch.facts[row];
    if (!facts.odd_key || facts.key_refused) continue;
    if (!odd_keys_met_.insert(row_key_hash(table_, batch.rows[row])).second)
      facts.refuse_collision(batch.rows.arena);
  }
}

// Inserts rows that are probably new without a look-up. If one exists after all, the insert raises
// a unique violation, and the batch is compared row by row.
void Applier::insert_likely_new(Batch& batch) {
  if (!settlement_ || guessed_wrong_ || !table_.is_direct()) return;
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < batch.facts.size(); ++row) {
    const RowFacts& facts = batch.facts[row];
    if (facts.likely_new && !facts.known_absent && facts.presence == Presence::Selected &&
        facts.outcome != Outcome::Refused && !has_expired(batch, row)) {
      rows.push_back(row);
    }
  }
  if (rows.size() < kRowsWorthGuessing) return;
  // A wrong guess leaves dead rows behind, so a sample is looked up first.
  std::vector<uint32_t> sample;
  for (size_t n = 0; n < kSampledRows; ++n)
    sample.push_back(rows[n * (rows.size() - 1) / (kSampledRows - 1)]);
  rows_.look_up(
      batch.rows, sample, [this](uint32_t, RowView) { guessed_wrong_ = true; }, false);
  if (guessed_wrong_) return;
  for (const uint32_t row : rows) verdicts_[row].write = Write::Insert;
  guessed_wrong_ = writer_.try_all({batch, verdicts_}, rows).has_value();
  for (const uint32_t row : rows) {
    batch.facts[row].known_absent = !guessed_wrong_;
    verdicts_[row].write = Write::None;
  }
}

void Applier::compare(Batch& batch) {
  if (compared_.empty()) {
    for (size_t column = 0; column < batch.rows.width(); ++column) {
      if (is_compared(table_, column)) compared_.push_back(column);
    }
  }
  std::vector<uint32_t> sought;
  for (uint32_t row = 0; row < batch.facts.size(); ++row) {
    if (!batch.facts[row].known_absent && !batch.facts[row].key_refused) sought.push_back(row);
  }
  const TableRows::Found found = [&](uint32_t row, RowView stored) {
    if (batch.compressed_columns != nullptr)
      uncompress_row(batch.rows, row, *batch.compressed_columns);
    compare_row(batch, row, stored);
  };
  rows_.look_up(batch.rows, sought, found, batch.are_neighbours);
}

void Applier::compare_row(const Batch& batch, uint32_t row, RowView stored) {
  const RowFacts& facts = batch.facts[row];
  const RowView wanted = batch.rows[row];
  const auto differs = [&](size_t column) {
    return !table_.type(column).same(wanted, stored, column);
  };
  // The target may take 'a' and 'A' for the same key, but in SQLite they belong to two rows.
  if (!all_or_nothing && std::ranges::any_of(table_.plan().key, differs)) return;

  Verdict& verdict = verdicts_[row];
  verdict.exists = true;
  verdict.marked = table_.deleted_at() && !stored.is_null(*table_.deleted_at());
  const bool has_values =
      facts.presence == Presence::Selected ||
      (facts.presence == Presence::FilteredOut && table_.plan().deletes != Deletes::Mirror);
  if (!has_values || facts.outcome == Outcome::Refused) return;
  std::ranges::copy_if(compared_, std::back_inserter(verdict.differing), differs);

  if (verdict.differing.empty() || !guard.rowids.covers(facts.rowid)) return;
  for (const size_t column : guard.immutable_columns) {
    if (!stored.is_null(column) && differs(column)) {
      throw ArchiveConflict(table_.plan().name, facts.rowid);
    }
  }
}

void Applier::decide(const RowFacts& facts, Verdict& verdict, Round round) {
  const Deletes deletes = table_.plan().deletes;
  verdict.decide(facts, deletes, table_.deleted_at());
  if (round != Round::First) return;
  verdict.count(facts, deletes, tally);
  if (verdict.exists && (!verdict.marked || deletes == Deletes::Mirror)) ++unmarked_rows_met_;
}

void Applier::write(const Writes& writes, Round round) {
  const std::vector<RowFacts>& facts = writes.batch.facts;
  std::vector<uint32_t> due;
  for (uint32_t row = 0; row < facts.size(); ++row) {
    if (verdicts_[row].write != Write::None && !facts[row].disturbed) due.push_back(row);
  }
  if (all_or_nothing || (writes.load != nullptr && writes.load->runs_only_our_code())) {
    writer_.write_all(writes, due);
  } else if (!due.empty()) {
    if (round != Round::First || settlement().recall_rejections(writes.batch, verdicts_, due)) {
      writer_.expect_rejections();
    }
    // A read of the whole table also retries the writes that the target has rejected before.
    for (const uint32_t row : due) verdicts_[row].is_held_back &= !reads_whole_table_;
    std::erase_if(due, [&](uint32_t row) { return verdicts_[row].is_held_back; });
    writer_.write_some(writes, due);
  }
  for (size_t row = 0; row < facts.size(); ++row) {
    const Write write = verdicts_[row].write;
    if (write != Write::None && facts[row].disturbed) ++tally.written;
    if (write == Write::Update && verdicts_[row].rejection != Retry::Never) ++rejected_updates;
  }
}

}  // namespace pgsink
