#include "source/postgres/change_writer.h"

#include <algorithm>

#include "sink/table_contents.h"
#include "source/postgres/retry.h"

namespace pgsink::postgres {
namespace {

using Form = Cell::Form;

// A fetched value came from whichever row had the key by then. Values are fetched as a row enters a
// filter, and where DDL has left a doubt about which column a field is.
bool may_hold_fetched_values(const CapturedTable& captured) {
  const auto is_altered = [](const Attribute& column) { return column.history.altered_by != 0; };
  return !captured.plan.filters.empty() ||
         (!captured.source.history.dropped.empty() &&
          std::ranges::any_of(captured.source.columns, is_altered));
}

}  // namespace

ChangeWriter::ChangeWriter(const CapturedTable& captured, TargetTable table, const Target& target,
                           ValueFetcher& fetcher)
    : captured_(captured),
      table_(std::move(table)),
      rows_(store().open_rows(table_)),
      fetcher_(fetcher),
      maker_(captured, table_, target.settings()),
      pending_(captured, table_, *rows_, maker_, target) {
  for (const std::string& name : captured.source.key) key_cells_.push_back(captured.cell_of(name));
  has_own_types_ = std::ranges::max(table_.type_oids()) >= kFirstUserOid;
}

void ChangeWriter::apply(Message::Kind kind, uint32_t xid, const Cells& before, Cells& after) {
  xid_ = xid;
  if (kind == Message::Kind::Update) {
    update(before, after);
  } else if (kind == Message::Kind::Insert) {
    insert(after);
  } else {
    remove(before);
  }
}

void ChangeWriter::truncate() {
  pending_.flush();
  truncated_ += static_cast<int64_t>(remove_all(table_, static_cast<Instant>(maker_.now())));
  pending_.repairs().forget_other_rows();
}

void ChangeWriter::insert(const Cells& cells) {
  if (cells.size() != captured_.reads.size() || is_partial(cells)) throw MustCompare(captured_);
  pending_.make_room(true);
  captured_.is_keyless() ? pending_.add_copy(cells) : pending_.put(cells, 0, true);
}

void ChangeWriter::remove(const Cells& cells) {
  if (cells.size() != captured_.reads.size()) throw MustCompare(captured_);
  pending_.make_room(false);
  captured_.is_keyless() ? pending_.remove_copy(cells) : pending_.remove(cells, 0);
}

void ChangeWriter::update(const Cells& before, Cells& after) {
  if (after.size() != captured_.reads.size()) throw MustCompare(captured_);
  for (size_t cell = 0; cell < before.size(); ++cell) {
    if (after[cell].form == Form::Unchanged && before[cell].form == Form::Text) {
      after[cell] = before[cell];
    }
  }
  if (captured_.is_keyless()) {
    if (before == after) return;
    remove(before);
    return insert(after);
  }
  const bool moves = !before.empty() && std::ranges::any_of(key_cells_, [&](size_t cell) {
    return before[cell] != after[cell];
  });
  std::optional<Rows> stored;
  if (is_partial(after) && !complete(moves ? &before : nullptr, after, stored)) return;
  if (moves) remove(before);
  pending_.make_room(false);
  pending_.put(after, 0, false, stored ? &*stored : nullptr);
}

// Gets the Unchanged values that the write needs, from the target or else from the source. Returns
// false if the target lacks the row and the filters reject it.
bool ChangeWriter::complete(const Cells* moved_from, Cells& after, std::optional<Rows>& stored) {
  const bool moves = moved_from != nullptr;
  const bool may_be_from_other_row = moves && may_hold_fetched_values(captured_);
  for (size_t cell = 0; cell < after.size(); ++cell) {
    if (after[cell].form != Form::Unchanged) continue;
    if (std::ranges::count(key_cells_, cell) > 0) throw MustCompare(captured_);
    if (captured_.reads[cell].needs_text || may_be_from_other_row) fetch_unchanged(after);
  }
  if (!is_partial(after) || (!moves && pending_.keeps_unchanged())) return true;
  pending_.flush();
  stored = look_up(moves ? *moved_from : after);
  if (stored) return true;

  RowFilter filter(captured_);
  filter.add(after, 0);
  if (!filter.take_rejected().empty()) return false;
  fetch_unchanged(after);
  return true;
}

std::optional<Rows> ChangeWriter::look_up(const Cells& cells) const {
  Rows key(table_.type_oids());
  const uint32_t only[] = {static_cast<uint32_t>(maker_.add_key(cells, 0, key))};
  std::optional<Rows> found;
  rows_->look_up(
      key, only,
      [&](uint32_t, RowView stored) {
        Rows& copy = found.emplace(key.types());
        copy.add();
        for (size_t column = 0; column < copy.width(); ++column) {
          if (stored.is_null(column)) continue;
          copy.set(0, column, table_.type(column).copy(stored.values[column], copy.arena));
        }
      },
      false);
  return found;
}

void ChangeWriter::fetch_unchanged(Cells& after) {
  std::vector<size_t> wanted;
  for (size_t cell = 0; cell < after.size(); ++cell) {
    if (after[cell].form != Form::Unchanged) continue;
    after[cell] = Cell();
    if (captured_.reads[cell].attribute.history.dropped_by == 0) wanted.push_back(cell);
  }
  if (!wanted.empty() && !fetcher_.fetch(wanted, xid_, after)) throw MustCompare(captured_);
}

}  // namespace pgsink::postgres
