#include "sink/settlement.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "rows/compress.h"
#include "rows/key.h"
#include "sink/row_writer.h"

namespace pgsink {
namespace {

std::string row_key(const RowFacts& facts) {
  std::string text = key_text(facts.key, !store().session().utf8);
  if (!facts.odd_key || !facts.key_refused) return text;
  // Such a key does not tell its row from others.
  return facts.rowid != 0 ? fmt::format("{} (rowid {})", text, facts.rowid)
                          : fmt::format("{} ({:016x})", text, hash_bytes(facts.key));
}

std::optional<int64_t> rowid_if(bool wanted, const TablePlan& plan, const RowFacts& facts) {
  if (!wanted || plan.source.rowid_name.empty()) return std::nullopt;
  if (facts.presence != Presence::Gone) return facts.rowid;
  if (!has_rowid_for_key(plan)) return std::nullopt;
  return key_parts(facts.key).at(0).integer;
}

}  // namespace

bool has_rowid_for_key(const TablePlan& plan) {
  return plan.key.size() == 1 && plan.columns[plan.key[0]].source_name == plan.source.rowid_name;
}

bool keep_for_deleted_row(QuarantineLog& log, const StoredEntry& stored,
                          std::string_view source_key, Deletes deletes, bool target_keeps_row) {
  // A row whose key was refused cannot be told from the same row with its key mended.
  if (stored.repaired ? !target_keeps_row : deletes != Deletes::Keep || stored.key_refused)
    return false;
  const Retry retry = stored.repaired && !source_key.empty() ? Retry::Archived : Retry::Never;
  if (retry != stored.retry) log.keep(stored.id, retry, source_key);
  return true;
}

bool Settlement::concerns_target(const RowFacts& facts, const Verdict& verdict) const {
  const bool write_failed = verdict.write != Write::None && !facts.disturbed;
  return facts.presence == Presence::Selected || write_failed ||
         (facts.presence == Presence::FilteredOut && verdict.exists &&
          plan_.deletes != Deletes::Mirror);
}

QuarantineEntry Settlement::entry_for(const RowFacts& facts, const Verdict& verdict) const {
  QuarantineEntry entry{row_key(facts)};
  if (facts.outcome == Outcome::Clean) return entry;
  entry.message = facts.problem;
  entry.row_data = facts.row_data;
  entry.hex_columns = facts.hex_columns;
  entry.repaired = facts.outcome == Outcome::Repaired;
  entry.key_refused = facts.odd_key && facts.key_refused;
  entry.source_rowid = rowid_if(facts.odd_key || has_rowid_for_key(plan_), plan_, facts);
  // Only a read of the whole table can tell whether such a key collides with another.
  if (entry.key_refused) return entry;
  entry.source_key = facts.key;
  entry.retry = verdict.rejection;
  if (updates_need_trial && verdict.write == Write::Update && entry.retry == Retry::Blocked) {
    entry.retry = Retry::Unknown;
  }
  return entry;
}

int64_t Settlement::write_hash(Batch& batch, size_t row) const {
  const Presence presence = batch.facts[row].presence;
  if (presence != Presence::Selected) return static_cast<int64_t>(presence);
  if (batch.compressed_columns != nullptr)
    uncompress_row(batch.rows, row, *batch.compressed_columns);
  const RowView values = batch.rows[row];
  std::string hashes;
  for (size_t column = 0; column < batch.rows.width(); ++column) {
    if (!is_compared(table_, column)) continue;
    append_bytes(hashes, values.is_null(column)
                             ? 0
                             : hash_bytes(table_.type(column).bytes(values.values[column])));
  }
  return static_cast<int64_t>(hash_bytes(hashes));
}

bool Settlement::recall_rejections(Batch& batch, std::span<Verdict> verdicts, Picks picks) {
  if (!log_.had_entries()) return false;
  std::vector<QuarantineEntry> entries;
  for (const uint32_t row : picks) entries.push_back({row_key(batch.facts[row])});
  const std::vector<std::optional<StoredEntry>> found = log_.find(entries);
  bool has_rejected = false;
  for (size_t n = 0; n < picks.size(); ++n) {
    const std::optional<StoredEntry>& stored = found[n];
    if (!stored || (stored->retry != Retry::Blocked && stored->retry != Retry::Unknown)) continue;
    has_rejected = true;
    // The entry of a row with an odd key must follow it to a new rowid.
    const RowFacts& facts = batch.facts[picks[n]];
    verdicts[picks[n]].is_held_back =
        !facts.key.empty() && !facts.odd_key && stored->write_hash == write_hash(batch, picks[n]);
  }
  return has_rejected;
}

void Settlement::enqueue(const RowFacts& facts, const Verdict& verdict) {
  const bool by_rowid = facts.odd_key && !has_rowid_for_key(plan_);
  queue.push({std::string(facts.key), rowid_if(by_rowid, plan_, facts),
              facts.key_refused && verdict.rejection == Retry::Never});
}

void Settlement::settle(Batch& batch, std::span<const Verdict> verdicts, Round round,
                        Tally& tally) {
  // An entry that this pass has made is for a row that it will not find clean.
  const bool had_entries = log_.had_entries();
  std::vector<size_t> rows;
  std::vector<QuarantineEntry> entries;
  for (size_t row = 0; row < batch.facts.size(); ++row) {
    RowFacts& facts = batch.facts[row];
    if (facts.key.empty() || verdicts[row].is_held_back ||
        (!had_entries && facts.outcome == Outcome::Clean))
      continue;
    if (!concerns_target(facts, verdicts[row])) facts.outcome = Outcome::Clean;
    rows.push_back(row);
    entries.push_back(entry_for(facts, verdicts[row]));
  }
  if (rows.empty()) return;

  const std::vector<std::optional<StoredEntry>> found = log_.find(entries);
  std::vector<QuarantineEntry> added;
  std::vector<int64_t> removed;
  for (size_t n = 0; n < rows.size(); ++n) {
    RowFacts& facts = batch.facts[rows[n]];
    const Verdict& verdict = verdicts[rows[n]];
    const std::optional<StoredEntry>& stored = found[n];
    QuarantineEntry& entry = entries[n];
    if (facts.outcome == Outcome::Clean) {
      if (!stored) continue;
      const bool is_deleted = facts.presence == Presence::Gone;
      if (is_deleted && keep_for_deleted_row(log_, *stored, facts.key, plan_.deletes,
                                             verdict.exists && plan_.deletes != Deletes::Mirror)) {
        continue;
      }
      removed.push_back(stored->id);
      facts.disturbed = true;
    } else if (facts.row_data.empty() ||
               (verdict.rejection != Retry::Never && round != Round::Last)) {
      enqueue(facts, verdict);
      has_unrecorded_rows |=
          round == Round::First || !stored || !stored->same_message || stored->retry != entry.retry;
    } else {
      if (verdict.write != Write::None && verdict.rejection != Retry::Never)
        entry.write_hash = write_hash(batch, rows[n]);
      const bool is_news = !stored || !stored->same_message || !stored->same_data;
      if (is_news) ++(entry.repaired ? tally.repaired : tally.quarantined);
      facts.disturbed |= is_news;
      if (!stored) {
        added.push_back(std::move(entry));
      } else if (is_news || !stored->same_locator || stored->retry != entry.retry ||
                 stored->write_hash != entry.write_hash) {
        log_.replace(stored->id, entry, is_news);
      }
    }
  }
  log_.remove(removed);
  log_.add(added);
}

}  // namespace pgsink
