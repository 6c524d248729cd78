#include "source/postgres/table_stream.h"

#include <algorithm>

#include "source/postgres/refusal.h"
#include "source/postgres/retry.h"

namespace pgsink::postgres {

TableStream::TableStream(const CapturedTable& captured, TargetTable table, const Target& target,
                         Connection& source)
    : captured_(captured),
      target_(target),
      fetcher_(captured, source),
      writer_(std::make_unique<ChangeWriter>(captured, std::move(table), target, fetcher_)) {}

bool TableStream::goes_on(const Layout& layout) {
  if (captured_.source.history.gone_by != 0 && layout.name != captured_.source.name)
    has_ended_ = true;
  return !has_ended_;
}

bool TableStream::expect(const Layout& layout, Lsn commit) {
  if (!goes_on(layout)) return false;
  map_ = ColumnMap::make(captured_, layout, commit, &writer_->relation());
  has_ended_ = !map_ && captured_.source.history.gone_by != 0;
  if (has_ended_) return false;
  if (!map_) throw MustCompare(captured_);
  if (map_->dropped() != dropped_) write_also(map_->dropped());
  return true;
}

// A column is written up to the place in the stream at which it was dropped.
void TableStream::write_also(const std::vector<const Attribute*>& dropped) {
  writer_->pending().flush();
  writer_->count(earlier_);
  Relation relation = writer_->relation();
  writer_.reset();
  dropped_ = dropped;
  CapturedTable& table = with_dropped_.emplace(captured_);
  for (const Attribute* column : dropped) {
    Attribute& read = table.reads.emplace_back(CapturedTable::Read{*column}).attribute;
    // A column that is there now may have its name.
    read.name = std::string(1, '\0') + std::to_string(column->number);
    const auto kept = std::ranges::find(relation.columns, column->history.target_number,
                                        &Relation::Column::number);
    table.plan.columns.push_back({.name = kept->name, .source_name = read.name});
  }
  writer_ = std::make_unique<ChangeWriter>(
      table, TargetTable(target_.settings(), table.plan, std::move(relation)), target_, fetcher_);
}

void TableStream::expect_partition(uint32_t oid, const Layout& layout) const {
  // If a new one has left again, nothing in the catalogs tells that its rows went with it.
  const bool is_known = std::ranges::count(captured_.source.descendants, oid) > 0;
  if (!is_known || !map_->identifies_rows(layout)) throw MustCompare(captured_);
}

void TableStream::apply(const Message& change) {
  map_->project(change.before, before_);
  map_->project(change.after, after_);
  if (map_->has_doubts() && !after_.empty()) {
    // Of a row that is gone they stay NULL, until the change that deletes or moves it.
    const std::vector<size_t> cells = map_->cells_in_doubt(change.after);
    if (!cells.empty()) fetcher_.fetch(cells, change.xid, after_);
  }
  writer_->apply(change.kind, change.xid, before_, after_);
}

Tally TableStream::tally() const {
  Tally tally = earlier_;
  writer_->count(tally);
  return tally;
}

std::string TableStream::describe_row() const {
  return postgres::describe_row(captured_, after_.empty() ? before_ : after_);
}

}  // namespace pgsink::postgres
