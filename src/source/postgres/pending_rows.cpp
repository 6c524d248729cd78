#include "source/postgres/pending_rows.h"

#include <algorithm>
#include <numeric>

#include "plan/plan_lookup.h"
#include "sink/constraints.h"
#include "sink/index_narrowing.h"
#include "sink/key_image.h"
#include "source/postgres/retry.h"

namespace pgsink::postgres {
namespace {

// Whether two equal keys may differ in their bytes, as 1.0 and 1.00 do.
bool equal_keys_may_differ(const TargetTable& table) {
  return std::ranges::any_of(table.plan().key, [&](size_t column) {
    const Type form = table.type(column).form();
    if (form == Type::Numeric) return table.type(column).description().base_typmod < 0;
    return form == Type::Float4 || form == Type::Float8 || form >= Type::Jsonb;
  });
}

}  // namespace

PendingRows::PendingRows(const CapturedTable& captured, const TargetTable& table, TableRows& rows,
                         const RowMaker& maker, const Target& target)
    : captured_(captured),
      table_(table),
      rows_(rows),
      maker_(maker),
      batch_size_(target.settings().batch_size),
      direct_(table.is_direct() && table.plan().deletes == Deletes::Mirror && !table.plan().retain),
      equal_keys_may_differ_(equal_keys_may_differ(table)),
      row_overhead_(2 * sizeof(RowFacts) + sizeof(Datum) * table.plan().columns.size()),
      filter_(captured),
      applier_(table, rows, nullptr),
      repairs_(captured, table, target),
      copies_(table, rows, maker),
      batch_(table.type_oids()) {
  applier_.all_or_nothing = true;
}

bool PendingRows::ignores_order() const {
  if (!ignores_order_) ignores_order_ = pgsink::ignores_order(table_);
  return *ignores_order_;
}

void PendingRows::make_room(bool for_insert) {
  // The applier sorts a batch by kind of write, and compares all of it beforehand.
  const auto must_go_first = [&] {
    return !direct_ && !(for_insert && only_inserts_) &&
           (equal_keys_may_differ_ || !ignores_order());
  };
  if (!is_empty() && (batch_.rows.size() >= batch_size_ || must_go_first())) flush();
}

// A unique index makes the order of writes matter, but a change that leaves the indexed values
// alone can still replace the row's earlier change. That is worth doing, since each version that is
// written slows every later lookup in the transaction.
bool PendingRows::can_overwrite(size_t earlier, size_t row) {
  if (!direct_ || filter_.is_active() || batch_.facts[earlier].presence != Presence::Selected ||
      kept_[earlier] != nullptr) {
    return false;
  }
  if (!constrained_) constrained_ = constrained_columns(table_);
  return std::ranges::all_of(*constrained_, [&](size_t column) {
    return table_.type(column).same(batch_.rows[earlier], batch_.rows[row], column);
  });
}

size_t PendingRows::overwrite(size_t earlier, size_t row) {
  Rows& rows = batch_.rows;
  for (size_t column = 0; column < rows.width(); ++column) {
    rows.set(earlier, column, rows[row].values[column], rows[row].nulls[column]);
  }
  batch_.facts[row] = {.presence = Presence::Gone, .known_absent = true};
  return earlier;
}

// Returns the earlier change to the row's key, if the row takes its place.
std::optional<size_t> PendingRows::supersede(size_t row, bool is_whole) {
  const RowView values = batch_.rows[row];
  const std::vector<size_t>& key = table_.plan().key;
  if (std::ranges::any_of(key, [&](size_t column) { return values.is_null(column); })) {
    throw MustCompare(captured_);
  }
  write_key_image(
      table_, [&](size_t part) { return values.values[key[part]]; }, image_);
  const auto [latest, is_first] =
      latest_.try_emplace(copy_to_arena(image_, batch_.rows.arena), row);
  if (is_first) return std::nullopt;
  const size_t earlier = std::exchange(latest->second, row);
  const bool merges = ignores_order();
  batch_.facts[row].known_absent = merges && batch_.facts[earlier].known_absent;
  if (!merges) {
    if (is_whole && can_overwrite(earlier, row)) latest->second = overwrite(earlier, row);
    return std::nullopt;
  }
  batch_.facts[earlier] = {.presence = Presence::Gone, .known_absent = true};
  return earlier;
}

size_t PendingRows::append(const Cells& cells, int64_t rowid, bool is_insert) {
  only_inserts_ = only_inserts_ && is_insert;
  const size_t row = maker_.add(cells, rowid, batch_.rows);
  // An archive may still hold an older row under the key.
  batch_.facts.emplace_back().known_absent = is_insert && table_.plan().deletes == Deletes::Mirror;
  kept_.push_back(nullptr);
  filter_.add(cells, row);
  return row;
}

void PendingRows::put(const Cells& cells, int64_t rowid, bool is_insert, const Rows* stored) {
  const size_t row = append(cells, rowid, is_insert);
  repairs_.note(cells, rowid, row, Presence::Selected);
  const bool is_whole = !is_partial(cells);
  const std::optional<size_t> earlier = supersede(row, is_whole);
  if (!is_whole) fill_unchanged(cells, row, earlier, stored);
}

void PendingRows::fill_unchanged(const Cells& cells, size_t row, std::optional<size_t> earlier,
                                 const Rows* stored) {
  Rows& rows = batch_.rows;
  auto* kept = reinterpret_cast<bool*>(rows.arena.allocate(rows.width()));
  std::fill_n(kept, rows.width(), false);
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    if (cells[cell].form != Cell::Form::Unchanged) continue;
    const size_t column = column_index(table_.plan(), captured_.reads[cell].attribute.name).value();
    if (stored != nullptr) {
      const RowView held = (*stored)[0];
      if (held.is_null(column)) continue;
      rows.set(row, column, table_.type(column).copy(held.values[column], rows.arena));
    } else if (earlier && (kept_[*earlier] == nullptr || !kept_[*earlier][column])) {
      rows.set(row, column, rows[*earlier].values[column], rows[*earlier].is_null(column));
    } else {
      kept[column] = true;
      kept_[row] = kept;
    }
  }
}

void PendingRows::remove(const Cells& cells, int64_t rowid) {
  if (table_.plan().deletes == Deletes::Keep) return;
  // A row's last values must be written before it is marked as deleted.
  if (table_.deleted_at() && !is_empty() && batch_.facts.back().presence != Presence::Gone) flush();
  only_inserts_ = false;
  const size_t row = maker_.add_key(cells, rowid, batch_.rows);
  batch_.facts.emplace_back();
  kept_.push_back(nullptr);
  maker_.mark(batch_, row, Presence::Gone);
  repairs_.note(cells, rowid, row, Presence::Gone);
  supersede(row, false);
}

// A run of inserts is numbered at its end, with one query.
void PendingRows::add_copy(const Cells& cells) {
  const uint64_t content = content_hash(captured_, cells);
  // The quarantine needs the rowid at once.
  if (captured_.source.has_unchecked_text) {
    return put(cells, copies_.add(content), true);
  }
  append(cells, 0, true);
  unnumbered_.push_back(content);
}

void PendingRows::number_copies() {
  if (unnumbered_.size() > 1) copies_.prefetch(unnumbered_);
  size_t row = batch_.rows.size() - unnumbered_.size();
  for (const uint64_t content : std::exchange(unnumbered_, {})) {
    const int64_t rowid = copies_.add(content);
    batch_.rows.set(row, table_.plan().key[0], static_cast<Datum>(rowid));
    supersede(row++, true);
  }
}

void PendingRows::remove_copy(const Cells& cells) {
  number_copies();
  const uint64_t content = content_hash(captured_, cells);
  if (uint64_t& copies = copies_.copies_of(content); copies > 0) {
    remove(cells, rowid_of(content, --copies));
  }
}

void PendingRows::flush() {
  number_copies();
  copies_.forget();
  if (is_empty()) return;
  for (const size_t row : filter_.take_rejected()) {
    if (batch_.facts[row].presence == Presence::Selected)
      maker_.mark(batch_, row, Presence::FilteredOut);
  }
  if (direct_) {
    write_directly();
  } else {
    applier_.apply(batch_, Round::First, true);
  }
  repairs_.record(batch_, true);
  latest_.clear();
  kept_.clear();
  batch_.clear();
  only_inserts_ = true;
}

// Neighbours share pages of the index, and often of the table.
void PendingRows::sort_by_key(std::vector<PgsinkChange>& changes) const {
  const size_t column = table_.plan().key[0];
  if (!is_integer(table_.type(column).form())) return;
  // Stable, for keys whose later parts are equal but spelled otherwise.
  std::ranges::stable_sort(changes, {}, [&](const PgsinkChange& change) {
    return batch_.rows[change.row].integer(column);
  });
}

void PendingRows::write_directly() {
  const bool inserts_go_last = only_inserts_ || (batch_.rows.size() > 1 && ignores_order());
  std::vector<PgsinkChange> changes;
  std::vector<uint32_t> inserts;
  for (uint32_t row = 0; row < batch_.facts.size(); ++row) {
    const RowFacts& facts = batch_.facts[row];
    const bool selected = facts.presence == Presence::Selected;
    if (selected && facts.known_absent && inserts_go_last) {
      inserts.push_back(row);
    } else if (selected || !facts.known_absent) {
      changes.push_back({row, !selected, kept_[row]});
    }
  }
  if (changes.size() > 1 && ignores_order()) sort_by_key(changes);
  std::vector<uint32_t> all(batch_.facts.size());
  std::iota(all.begin(), all.end(), 0);
  narrow_indexes_for(table_, batch_.rows, all);
  const PgsinkChanged changed = rows_.change(batch_.rows, changes);
  if (changed.unfound > 0) throw MustCompare(captured_);
  rows_.insert(batch_.rows, inserts);
  written_ += static_cast<int64_t>(changed.written + inserts.size());
}

}  // namespace pgsink::postgres
