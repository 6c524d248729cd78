#include "sink/applier.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "plan/plan_lookup.h"
#include "rows/compress.h"
#include "rows/key.h"
#include "sink/adapt.h"
#include "sink/constraints.h"
#include "sink/key_image.h"

namespace pgsink {
namespace {

// Each set of columns is a statement to plan, so past this many, updates set every column.
constexpr size_t kMostUpdateShapes = 32;
constexpr size_t kRowsWorthGuessing = 32;
constexpr size_t kSampledRows = 8;

bool is_volatile(const ColumnPlan& column) { return uses(column, TemplatePart::Form::Now); }

std::string row_key(const RowFacts& facts) {
  std::string text = key_text(facts.key, !store().session().utf8);
  if (!facts.odd_key || !facts.key_refused) return text;
  // Such a key does not tell its row from others.
  return facts.rowid != 0 ? fmt::format("{} (rowid {})", text, facts.rowid)
                          : fmt::format("{} ({:016x})", text, hash_bytes(facts.key));
}

}  // namespace

ArchiveConflict::ArchiveConflict(const std::string& table, int64_t id)
    : Error(sqlstate::kNotInPrerequisiteState,
            fmt::format("Row {} of {} is not the row that was copied under that id.", id, table)) {}

void Applier::apply(Batch& batch, Round round, bool adapted, FirstLoad* load) {
  store().check_interrupts();
  if (batch.facts.empty()) return;
  if (!adapted) adapt_batch(table_, batch);
  if (round == Round::First) refuse_collisions(batch);
  insert_likely_new(batch);
  compare(batch);

  std::vector<uint32_t> writes;
  for (uint32_t row = 0; row < batch.facts.size(); ++row) {
    decide(batch.facts[row], verdicts_[row], round);
    if (verdicts_[row].write != Write::None && !batch.facts[row].disturbed) writes.push_back(row);
  }
  if (all_or_nothing || (load != nullptr && load->runs_only_our_code())) {
    write_all(batch, writes, load);
    tally.written += static_cast<int64_t>(writes.size());
    for (const uint32_t row : writes) batch.facts[row].disturbed = true;
  } else if (quarantine_ != nullptr) {
    write(batch, writes, load);
  }
  if (quarantine_ == nullptr) return;
  // An entry that this pass has made is for a row that it will not find clean.
  const bool has_entries = quarantine_->had_entries();
  for (uint32_t row = 0; row < batch.facts.size(); ++row) {
    RowFacts& facts = batch.facts[row];
    if (has_entries || facts.outcome != Outcome::Clean) settle(facts, verdicts_[row]);
  }
}

void Applier::forget_rows() {
  odd_keys_met_ = {};
  unmarked_rows_met_ = 0;
  retries.clear();
}

uint64_t Applier::key_hash(std::span<const Datum> key) const {
  std::string image;
  write_key_image(
      table_, [&](size_t part) { return key[part]; }, image);
  return hash_bytes(image);
}

bool Applier::has_met_key(std::span<const Datum> key) const {
  return !odd_keys_met_.empty() && odd_keys_met_.contains(key_hash(key));
}

void Applier::refuse_collisions(Batch& batch) {
  std::vector<Datum> key;
  for (size_t row = 0; row < batch.facts.size(); ++row) {
    RowFacts& facts = batch.facts[row];
    if (!facts.odd_key || facts.key_refused) continue;
    key.clear();
    for (const size_t column : table_.plan().key) key.push_back(batch.rows[row].values[column]);
    if (!odd_keys_met_.insert(key_hash(key)).second) facts.refuse_collision(batch.rows.arena);
  }
}

// The key's index tells if one is there after all, which saves looking each of them up.
void Applier::insert_likely_new(Batch& batch) {
  if (quarantine_ == nullptr || guessed_wrong_ || !table_.is_direct()) return;
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < batch.facts.size(); ++row) {
    const RowFacts& facts = batch.facts[row];
    if (facts.likely_new && !facts.known_absent && facts.presence == Presence::Selected &&
        facts.outcome != Outcome::Refused) {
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
  guessed_wrong_ = try_writing(batch, rows, [&] { rows_.insert(batch.rows, rows); }).has_value();
  for (const uint32_t row : rows) batch.facts[row].known_absent = !guessed_wrong_;
}

void Applier::compare(Batch& batch) {
  const TablePlan& plan = table_.plan();
  if (compared_.empty()) {
    for (size_t column = 0; column < plan.columns.size(); ++column) {
      const ColumnPlan& planned = plan.columns[column];
      const bool is_ours =
          planned.origin == ColumnPlan::Origin::Instance || column == table_.deleted_at();
      if (!is_ours && !is_volatile(planned)) compared_.push_back(column);
    }
  }
  verdicts_.assign(batch.facts.size(), {});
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
  // Equal but spelled otherwise, as 'a' and 'A' can be: in SQLite, that is another row's key.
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

// Returns the error with which the table rejected one of the rows.
std::optional<StoreError> Applier::try_writing(Batch& batch, Picks rows, const Body& writes) {
  try {
    store().subtransaction(writes);
  } catch (const StoreError& error) {
    if (!is_fault_of_row(table_, error)) throw;
    return error;
  }
  tally.written += static_cast<int64_t>(rows.size());
  for (const uint32_t row : rows) batch.facts[row].disturbed = true;
  return std::nullopt;
}

// Halves the rows until the ones that the table rejects stand alone.
void Applier::write(Batch& batch, Picks rows, FirstLoad* load) {
  if (rows.empty()) return;
  const std::optional<StoreError> error =
      try_writing(batch, rows, [&] { write_all(batch, rows, load); });
  if (!error) return;
  if (rows.size() > 1) {
    write(batch, rows.first(rows.size() / 2), load);
    write(batch, rows.subspan(rows.size() / 2), load);
  } else if (batch.facts[rows[0]].key.empty()) {
    stuck_delete = *error;
  } else {
    batch.facts[rows[0]].note(Outcome::Refused, error->message, batch.rows.arena);
  }
}

void Applier::write_all(Batch& batch, Picks rows, FirstLoad* load) {
  std::vector<uint32_t> inserts;
  std::vector<PgsinkChange> changes;
  for (const uint32_t row : rows) {
    const Verdict& verdict = verdicts_[row];
    if (verdict.write == Write::Insert) {
      inserts.push_back(row);
    } else {
      changes.push_back({row, verdict.write == Write::Delete, columns_to_keep(batch, row)});
    }
  }
  require_all_written(table_, rows_.change(batch.rows, changes).unfound);
  load != nullptr ? load->insert(batch.rows, inserts) : rows_.insert(batch.rows, inserts);
}

const bool* Applier::columns_to_keep(Batch& batch, uint32_t row) {
  auto* kept = reinterpret_cast<bool*>(batch.rows.arena.allocate(batch.rows.width()));
  std::fill_n(kept, batch.rows.width(), true);
  for (const size_t column : columns_to_update(batch.facts[row], verdicts_[row]))
    kept[column] = false;
  return kept;
}

// Only what differs, so that a new cost does not store the prompt beside it again.
std::vector<size_t> Applier::columns_to_update(const RowFacts& facts, const Verdict& verdict) {
  if (facts.presence == Presence::Gone || facts.outcome == Outcome::Refused)
    return verdict.differing;
  if (update_shapes_.size() < kMostUpdateShapes) update_shapes_.insert(verdict.differing);
  const bool sets_all = !update_shapes_.contains(verdict.differing);
  const TablePlan& plan = table_.plan();
  std::vector<size_t> columns;
  for (size_t column = 0; column < plan.columns.size(); ++column) {
    if (std::ranges::binary_search(verdict.differing, column) ||
        is_volatile(plan.columns[column]) ||
        (sets_all && std::ranges::binary_search(compared_, column) && !is_key(plan, column))) {
      columns.push_back(column);
    }
  }
  return columns;
}

// Brings the row's quarantine entry into line.
void Applier::settle(RowFacts& facts, const Verdict& verdict) {
  const Deletes deletes = table_.plan().deletes;
  if (facts.key.empty()) return;
  const bool refused = facts.outcome == Outcome::Refused;
  const bool write_failed = verdict.write != Write::None && !facts.disturbed;
  const bool stays = verdict.exists && deletes != Deletes::Mirror;
  const bool concerns_target = facts.presence == Presence::Selected || write_failed ||
                               (facts.presence == Presence::FilteredOut && stays);
  if (!concerns_target) {
    facts.outcome = Outcome::Clean;
    const bool archives = facts.presence == Presence::Gone && deletes == Deletes::Keep;
    facts.disturbed |= quarantine_->row_deleted(row_key(facts), stays, archives);
  } else if (facts.outcome == Outcome::Clean) {
    facts.disturbed |= quarantine_->clear(row_key(facts));
  } else if (facts.row_data.empty()) {
    const bool by_rowid = facts.odd_key && !table_.plan().source.rowid_name.empty();
    retries.push_back({std::string(facts.key), by_rowid ? std::optional(facts.rowid) : std::nullopt,
                       facts.key_refused});
  } else if (quarantine_->record({row_key(facts), std::string(facts.problem), facts.row_data,
                                  facts.hex_columns, !refused,
                                  facts.odd_key && facts.key_refused})) {
    facts.disturbed = true;
    ++(refused ? tally.quarantined : tally.repaired);
  }
}

}  // namespace pgsink
