#include "source/sqlite/row_reader.h"

#include <algorithm>
#include <atomic>

#include "base/hash.h"
#include "plan/plan_lookup.h"
#include "rows/key.h"
#include "rows/read_ahead.h"

namespace pgsink {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;

class alignas(kCacheLine) RowReader {
 public:
  RowReader(Snapshot& snapshot, const RowShape& shape, const Selection& selection)
      : snapshot_(snapshot),
        shape_(shape),
        plan_(*shape.plan),
        selection_(selection),
        builder_(shape),
        cursor_column_(column_index(plan_, plan_.cursor)) {
    if (!selection.locators) by_range().seek(selection.range);
  }

  // Returns whether more may follow.
  bool fill(Batch& batch) {
    batch.leaves_json &= selection_.may_leave_json && json_was_clean_;
    batch.are_neighbours = !selection_.locators;
    bool more = true;
    while (more && batch.facts.size() < shape_.batch_size && batch.bytes() < kBatchBytes) {
      more = selection_.locators ? read_located(batch) : read_next(batch);
    }
    snapshot_.require_intact();
    return more;
  }

  // On the consumer's thread.
  void complete(Batch& batch) {
    if (!builder_.parse_json(batch)) json_was_clean_ = false;
  }

  ReadSummary summary;

 private:
  SourceRows& opened(std::optional<SourceRows>& rows, SourceRows::By by) {
    return rows ? *rows : rows.emplace(snapshot_, plan_, by);
  }
  SourceRows& by_range() { return opened(by_range_, SourceRows::By::Range); }
  SourceRows& by_key() { return opened(by_key_, SourceRows::By::Key); }

  bool read_next(Batch& batch) {
    if ((selection_.goes_on && !selection_.goes_on()) || !by_range().next()) return false;
    add_row(by_range(), any_row_, batch);
    return true;
  }

  bool read_located(Batch& batch) {
    if (next_locator_ == selection_.locators->size()) return false;
    const Locator& locator = (*selection_.locators)[next_locator_++];
    if (locator.rowid) {
      if (move_to(*locator.rowid)) add_row(by_range(), locator, batch);
    } else if (by_key().find(locator.key)) {
      add_row(by_key(), locator, batch);
    } else {
      std::vector<RawValue> values(plan_.columns.size());
      const std::vector<RawValue> parts = key_parts(locator.key);
      for (size_t i = 0; i < plan_.key.size(); ++i) values[plan_.key[i]] = parts.at(i);
      add(values, {.key = locator.key, .presence = Presence::Gone}, false, batch);
    }
    return true;
  }

  // Changed rows often follow one another, and a step is cheaper than a search.
  bool move_to(int64_t rowid) {
    if (!at_rowid_ || *at_rowid_ >= rowid || *at_rowid_ + 1 != rowid) by_range().seek({rowid, {}});
    at_rowid_ = by_range().next() ? std::optional(by_range().rowid) : std::nullopt;
    return at_rowid_ == rowid;
  }

  void add_row(SourceRows& row, const Locator& locator, Batch& batch) {
    note_cursor(row);
    RowFacts facts{.key = row.key, .rowid = row.rowid, .likely_new = locator.likely_new};
    facts.known_absent =
        selection_.all_absent || (selection_.absent_above && row.rowid > *selection_.absent_above);
    if (!row.selected) facts.presence = Presence::FilteredOut;
    add(row.values, facts, locator.collides, batch);
  }

  void add(std::span<const RawValue> values, const RowFacts& known, bool collides, Batch& batch) {
    RowFacts& facts = batch.facts.emplace_back(known);
    facts.key = copy_to_arena(known.key, batch.rows.arena);
    builder_.add(values, facts, batch);
    if (facts.odd_key) {
      summary.met_odd_key = true;
      if (selection_.odd_keys_read != nullptr && !facts.key_refused &&
          !selection_.odd_keys_read->insert(hash_bytes(known.key)).second) {
        batch.facts.pop_back();
        batch.rows.drop_last();
        return;
      }
      if (!facts.key_refused && (collides || has_plain_twin(batch)))
        facts.refuse_collision(batch.rows.arena);
    }
    if (facts.outcome != Outcome::Clean || selection_.describes_all) {
      builder_.describe(values, facts, batch);
    }
  }

  // Whether another row has the plain key that the batch's last row converts to.
  bool has_plain_twin(const Batch& batch) {
    if (!shape_.keys_can_be_plain) return false;
    const RowView row = batch.rows[batch.rows.size() - 1];
    std::string key;
    for (const size_t column : plan_.key) {
      append_key_part(key, plain_part(row.values[column], shape_.forms[column]));
    }
    return opened(twins_, SourceRows::By::Key).find(key);
  }

  void note_cursor(const SourceRows& row) {
    if (!cursor_column_) return;
    const RawValue& value = row.values[*cursor_column_];
    std::optional<int64_t> cursor;
    if (plan_.cursor_is_time) cursor = instant_of(value);
    if (!plan_.cursor_is_time && value.storage == Storage::Integer) cursor = value.integer;
    summary.highest_cursor = std::max(summary.highest_cursor, cursor);
  }

  Snapshot& snapshot_;
  const RowShape& shape_;
  const TablePlan& plan_;
  const Selection& selection_;
  const Locator any_row_{.likely_new = selection_.likely_new};
  RowBuilder builder_;
  std::optional<size_t> cursor_column_;
  std::optional<SourceRows> by_range_;
  std::optional<SourceRows> by_key_;
  std::optional<SourceRows> twins_;
  std::optional<int64_t> at_rowid_;  // where move_to() has left the cursor
  size_t next_locator_ = 0;
  std::atomic<bool> json_was_clean_ = true;
};

}  // namespace

ReadSummary read_rows(Snapshot& snapshot, const RowShape& shape, const Selection& selection,
                      const std::function<void(Batch&)>& consume, DeferredWork* deferred) {
  RowReader reader(snapshot, shape, selection);
  // Stopping the thread abandons the snapshot, but the caller may catch the failure and read on.
  const std::unique_ptr<Snapshot, void (*)(Snapshot*)> resumes(
      &snapshot, [](Snapshot* stopped) { stopped->resume(); });
  read_ahead(
      {.types = shape.type_oids,
       .fill = [&](Batch& batch) { return reader.fill(batch); },
       .stop = [&] { snapshot.abandon(); },
       .longest_lead = selection.consumer_is_fast ? kLongLead : kShortLead},
      [&](Batch& batch) {
        reader.complete(batch);
        consume(batch);
      },
      deferred);
  return reader.summary;
}

}  // namespace pgsink
