#include "source/postgres/table_copy.h"

#include <algorithm>
#include <deque>

#include "base/hash.h"
#include "sink/applier.h"
#include "sink/key_image.h"
#include "sink/store.h"
#include "sink/table_contents.h"
#include "source/postgres/refusal.h"
#include "source/postgres/row_filter.h"
#include "source/postgres/row_maker.h"
#include "source/postgres/text_repair.h"

namespace pgsink::postgres {
namespace {

constexpr std::string_view kExclusionViolation = "23P01";
constexpr size_t kBatchBytes = size_t{4} << 20;
constexpr size_t kExtraRowBytes = size_t{32} << 20;

class TableCopy {
 public:
  TableCopy(const CapturedTable& captured, TargetTable& table, const Target& target, bool dry_run)
      : captured_(captured),
        table_(table),
        server_(target.server()),
        dry_run_(dry_run),
        was_empty_(is_empty(table)),
        maker_(captured, table, target.settings()),
        filter_(captured),
        rows_(store().open_rows(table)),
        applier_(table, *rows_, nullptr),
        repairs_(captured, table, target),
        batch_(table.type_oids()) {
    applier_.all_or_nothing = !dry_run;
    batch_.are_neighbours = true;
  }

  Tally run(Snapshot& snapshot) {
    const bool seeks_extras = !was_empty_ && table_.plan().deletes != Deletes::Keep;
    const int64_t held = seeks_extras ? count_unmarked(table_) : 0;
    const bool loads = was_empty_ && !dry_run_;
    const bool by_key = loads && has_integer_key() && snapshot.lies_in_key_order(captured_);
    if (loads) load_ = rows_->begin_load(by_key);
    snapshot.read(
        captured_, [&](size_t cell) { return maker_.takes_binary(cell); },
        [&](const Cells& cells, int64_t rowid) { add(cells, rowid, seeks_extras); }, by_key);
    flush();
    if (load_ != nullptr) {
      const Body build_indexes = std::exchange(load_, nullptr)->finish();
      build_indexes();
    }
    if (seeks_extras && held > applier_.unmarked_rows_met()) remove_extras();
    if (!dry_run_) repairs_.forget_other_rows();
    applier_.tally.repaired = repairs_.repaired();
    return applier_.tally;
  }

 private:
  // Rows that arrive in the order of an integer key need no sort to be indexed.
  bool has_integer_key() const {
    return !captured_.is_keyless() && is_integer(table_.type(table_.plan().key[0]).form()) &&
           maker_.takes_binary(captured_.cell_of(captured_.source.key[0]));
  }

  template <typename KeyValue>
  uint64_t key_hash(KeyValue key_value) {
    write_key_image(table_, key_value, image_);
    return hash_bytes(image_);
  }

  void add(const Cells& cells, int64_t rowid, bool remembers_key) {
    const size_t row = maker_.add(cells, rowid, batch_.rows);
    batch_.facts.emplace_back().known_absent = was_empty_;
    filter_.add(cells, row);
    if (!dry_run_) repairs_.note(cells, rowid, row, Presence::Selected);
    if (remembers_key) {
      keys_met_.push_back(
          key_hash([&](size_t part) { return batch_.rows[row].values[table_.plan().key[part]]; }));
    }
    if (row + 1 >= server_.settings.batch_size || batch_.rows.arena.used() > kBatchBytes) flush();
  }

  void flush() {
    for (const size_t row : filter_.take_rejected())
      maker_.mark(batch_, row, Presence::FilteredOut);
    applier_.apply(batch_, Round::First, true, load_.get());
    repairs_.record(batch_, false);
    rows_read_ += static_cast<int64_t>(batch_.rows.size());
    batch_.clear();
    const int64_t estimate = captured_.source.estimated_rows;
    store().show_progress(server_.oid, table_.plan().name, rows_read_,
                          estimate >= 0 ? std::optional(estimate) : std::nullopt);
  }

  // Removes the target's rows that the source lacks, in rounds of as many as fit in memory.
  void remove_extras() {
    std::ranges::sort(keys_met_);
    const std::vector<size_t>& key = table_.plan().key;
    const size_t row_bytes = sizeof(RowFacts) * 2 + sizeof(Datum) * batch_.rows.width();
    for (bool more = true; std::exchange(more, false);) {
      each_key(table_, WhichRows::All, [&](RowView stored) {
        const uint64_t hash = key_hash([&](size_t part) { return stored.values[part]; });
        if (std::ranges::binary_search(keys_met_, hash)) return;
        if (dry_run_) {
          ++applier_.tally.extra;
        } else if (batch_.rows.size() * row_bytes + batch_.rows.arena.used() > kExtraRowBytes) {
          more = true;
        } else {
          add_extra(stored, key);
        }
      });
      const int64_t written = applier_.tally.written;
      applier_.apply(batch_, Round::First, true);
      batch_.clear();
      if (applier_.tally.written == written) break;
    }
  }

  void add_extra(RowView stored, const std::vector<size_t>& key) {
    const size_t row = maker_.add_constants(batch_.rows);
    for (size_t part = 0; part < key.size(); ++part) {
      batch_.rows.set(row, key[part],
                      table_.type(key[part]).copy(stored.values[part], batch_.rows.arena));
    }
    batch_.facts.emplace_back();
    maker_.mark(batch_, row, Presence::Gone);
  }

  const CapturedTable& captured_;
  TargetTable& table_;
  const Server& server_;
  const bool dry_run_;
  const bool was_empty_;
  const RowMaker maker_;
  RowFilter filter_;
  std::unique_ptr<TableRows> rows_;
  std::unique_ptr<FirstLoad> load_;
  Applier applier_;
  RepairLog repairs_;
  Batch batch_;
  std::deque<uint64_t> keys_met_;
  std::string image_;
  int64_t rows_read_ = 0;
};

}  // namespace

Tally copy_table(Snapshot& snapshot, const CapturedTable& captured, TargetTable& table,
                 const Target& target, bool dry_run) {
  const bool could_start_over =
      table.plan().deletes == Deletes::Mirror && !table.relation().has_triggers && !is_empty(table);
  try {
    Tally tally;
    table.relation().as_role(
        [&] { tally = TableCopy(captured, table, target, dry_run).run(snapshot); });
    return tally;
  } catch (const StoreError& error) {
    if (!is_refusal(error)) throw;
    const Error refused = refusal(captured, "a row of the load", error);
    const bool collides =
        error.sqlstate == sqlstate::kUniqueViolation || error.sqlstate == kExclusionViolation;
    if (collides && could_start_over) throw Collision(refused, captured.source.oid);
    throw Error(refused);
  }
}

Tally count_missing(Snapshot& snapshot, const CapturedTable& captured) {
  constexpr int64_t kRowsAtOnce = 1000;
  RowFilter filter(captured);
  int64_t rows = 0;
  size_t rejected = 0;
  snapshot.read(
      captured, [](size_t) { return false; },
      [&](const Cells& cells, int64_t) {
        filter.add(cells, 0);
        if (++rows % kRowsAtOnce == 0) rejected += filter.take_rejected().size();
      });
  rows -= static_cast<int64_t>(rejected + filter.take_rejected().size());
  return {.source_rows = rows, .missing = rows};
}

}  // namespace pgsink::postgres
