#include "source/postgres/table_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "sink/table_contents.h"
#include "source/postgres/refusal.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

using Form = Cell::Form;

bool is_same(const Layout::Column& sent, const Attribute& planned) {
  return sent.name == planned.name && sent.type == planned.type && sent.typmod == planned.typmod;
}

// Whether changes carry what finds their rows.
bool identifies_rows(const CapturedTable& captured, const Layout& layout) {
  return std::ranges::all_of(layout.columns, [&](const Layout::Column& sent) {
    return sent.identifies ||
           (!captured.is_keyless() && std::ranges::count(captured.source.key, sent.name) == 0);
  });
}

// Whether the layout is the table's first columns, with the whole key among them.
bool is_prefix(const CapturedTable& captured, const Layout& layout) {
  const SourceRelation& source = captured.source;
  auto sent = layout.columns.begin();
  for (const Attribute& column : source.columns) {
    if (!column.published) continue;
    if (sent == layout.columns.end()) {
      if (std::ranges::count(source.key, column.name) > 0) return false;
    } else if (!is_same(*sent++, column)) {
      return false;
    }
  }
  return sent == layout.columns.end();
}

bool fits(const CapturedTable& captured, const Layout& layout) {
  // The flags of a partitioned table say nothing of its partitions.
  return is_prefix(captured, layout) &&
         (captured.source.is_partitioned() || identifies_rows(captured, layout));
}

}  // namespace

TableStream::TableStream(const CapturedTable& captured, TargetTable table, const Settings& settings,
                         Connection& source)
    : captured_(captured),
      table_(std::move(table)),
      rows_(store().open_rows(table_)),
      source_(source),
      maker_(captured, table_, settings),
      pending_(captured, table_, *rows_, maker_, settings.batch_size) {
  for (const std::string& name : captured.source.key) key_cells_.push_back(captured.cell_of(name));
  has_own_types_ = std::ranges::max(table_.type_oids()) >= kFirstUserOid;
}

void TableStream::expect(const Layout& layout) {
  if (!fits(captured_, layout)) throw MustCompare(captured_);
  width_ = layout.columns.size();
  fields_.clear();
  for (const CapturedTable::Read& read : captured_.reads) {
    const auto sent = std::ranges::find(layout.columns, read.attribute.name, &Layout::Column::name);
    fields_.push_back(static_cast<size_t>(sent - layout.columns.begin()));
  }
}

void TableStream::expect_partition(uint32_t oid, const Layout& layout) const {
  // If a new one has left again, nothing in the catalogs tells that its rows went with it.
  const bool is_known = std::ranges::count(captured_.source.descendants, oid) > 0;
  if (!is_known || !identifies_rows(captured_, layout)) throw MustCompare(captured_);
}

void TableStream::project(const Cells& sent, Cells& cells) const {
  cells.clear();
  if (sent.empty()) return;
  if (sent.size() != width_) throw malformed("a row of a wrong width");
  for (const size_t field : fields_) cells.push_back(field < width_ ? sent[field] : Cell());
}

void TableStream::apply(const Message& change) {
  xid_ = change.xid;
  project(change.before, before_);
  project(change.after, after_);
  if (change.kind == Message::Kind::Update) {
    update();
  } else if (change.kind == Message::Kind::Insert) {
    insert(after_);
  } else {
    remove(before_);
  }
}

std::string TableStream::describe_row() const {
  return postgres::describe_row(captured_, after_.empty() ? before_ : after_);
}

void TableStream::truncate() {
  pending_.flush();
  truncated_ += static_cast<int64_t>(remove_all(table_, static_cast<Instant>(maker_.now())));
}

void TableStream::insert(const Cells& cells) {
  if (cells.size() != fields_.size() || is_partial(cells)) throw MustCompare(captured_);
  pending_.make_room(true);
  int64_t rowid = 0;
  if (captured_.is_keyless()) {
    const uint64_t content = content_hash(captured_, cells);
    rowid = rowid_of(content, copies_of(content)++);
  }
  pending_.put(cells, rowid, true);
}

void TableStream::remove(const Cells& cells) {
  if (cells.size() != fields_.size()) throw MustCompare(captured_);
  pending_.make_room(false);
  if (!captured_.is_keyless()) return pending_.remove(cells, 0);
  const uint64_t content = content_hash(captured_, cells);
  if (uint64_t& copies = copies_of(content); copies > 0) {
    pending_.remove(cells, rowid_of(content, --copies));
  }
}

void TableStream::update() {
  if (after_.size() != fields_.size()) throw MustCompare(captured_);
  for (size_t cell = 0; cell < before_.size(); ++cell) {
    if (after_[cell].form == Form::Unchanged && before_[cell].form == Form::Text) {
      after_[cell] = before_[cell];
    }
  }
  if (captured_.is_keyless()) {
    if (before_ == after_) return;
    remove(before_);
    return insert(after_);
  }
  const bool moves = !before_.empty() && std::ranges::any_of(key_cells_, [&](size_t cell) {
    return before_[cell] != after_[cell];
  });
  std::optional<Rows> stored;
  if (is_partial(after_) && !complete(moves, stored)) return;
  if (moves) remove(before_);
  pending_.make_room(false);
  pending_.put(after_, 0, false, stored ? &*stored : nullptr);
}

// Finds the Unchanged values wherever they are needed. Returns false if the row is of no concern.
bool TableStream::complete(bool moves, std::optional<Rows>& stored) {
  // What was fetched as the row entered the filter came from whichever row had its key by then.
  const bool may_hold_anothers = moves && !captured_.plan.filters.empty();
  for (size_t cell = 0; cell < after_.size(); ++cell) {
    if (after_[cell].form != Form::Unchanged) continue;
    if (std::ranges::count(key_cells_, cell) > 0) throw MustCompare(captured_);
    if (captured_.reads[cell].spelled || may_hold_anothers) fetch_unchanged();
  }
  if (!is_partial(after_) || (!moves && pending_.keeps_unchanged())) return true;
  pending_.flush();
  stored = look_up(moves ? before_ : after_, 0);
  if (stored) return true;

  RowFilter filter(captured_);
  filter.add(after_, 0);
  if (!filter.take_rejected().empty()) return false;
  fetch_unchanged();
  return true;
}

std::optional<Rows> TableStream::look_up(const Cells& cells, int64_t rowid) const {
  Rows key(table_.type_oids());
  const uint32_t only[] = {static_cast<uint32_t>(maker_.add_key(cells, rowid, key))};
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

// The values may be newer than the change. If so, the change that made them follows.
void TableStream::fetch_unchanged() {
  if (std::exchange(visible_xid_, xid_) != xid_) await_visible(source_, xid_);
  std::vector<size_t> wanted;
  for (size_t cell = 0; cell < after_.size(); ++cell) {
    if (after_[cell].form == Form::Unchanged) wanted.push_back(cell);
  }
  const auto name = [&](size_t cell) { return quote_name(captured_.reads[cell].attribute.name); };
  std::vector<Record> rows = source_.query(
      fmt::format("SELECT {} FROM {} WHERE {}",
                  join(wanted, ", ",
                       [&](size_t cell) { return fmt::format("num_nulls({0}), {0}", name(cell)); }),
                  captured_.source.alone(), join(key_cells_, " AND ", [&](size_t cell) {
                    return fmt::format("{} = {}", name(cell), quote_literal(after_[cell].bytes));
                  })));
  if (rows.size() != 1) throw MustCompare(captured_);
  fetched_ = std::move(rows[0]);
  for (size_t i = 0; i < wanted.size(); ++i) {
    after_[wanted[i]] =
        fetched_.integer(2 * i) == 0 ? Cell{Form::Text, fetched_.text(2 * i + 1)} : Cell();
  }
}

// Copies are numbered without gaps, so a search by doubling and halving counts them.
uint64_t& TableStream::copies_of(uint64_t content) {
  if (pending_.is_empty()) copies_.clear();
  const auto [known, is_new] = copies_.try_emplace(content, 0);
  uint64_t& copies = known->second;
  if (!is_new) return copies;
  const auto has_more = [&](uint64_t more) {
    return look_up({}, rowid_of(content, copies + more - 1)).has_value();
  };
  uint64_t step = 1;
  for (; has_more(step); step *= 2) copies += step;
  while ((step /= 2) > 0) {
    if (has_more(step)) copies += step;
  }
  return copies;
}

}  // namespace pgsink::postgres
