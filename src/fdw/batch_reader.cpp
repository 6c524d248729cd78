#include "fdw/batch_reader.h"

#include <algorithm>

#include "values/convert.h"

namespace pgsink::scan {

void BatchReader::start(const SqlQuery& query) {
  statement_ = &runner_.start(query);
  selected_ = sqlite3_column_count(statement_->handle());
}

template <typename Body>
void BatchReader::guarded(ScanBatch& batch, const Body& body) noexcept {
  batch.clear();
  const uint32_t pages_before = runner_.pages_seen();
  try {
    body();
  } catch (...) {
    batch.failure = std::current_exception();
  }
  batch.pages = runner_.pages_seen() - pages_before;
}

bool BatchReader::read(size_t rows, ScanBatch& batch) noexcept {
  bool more = false;
  guarded(batch, [&] { more = fill(rows, batch); });
  return more;
}

void BatchReader::read(RowidSet& rowids, bool descending, ScanBatch& batch) noexcept {
  guarded(batch, [&] {
    bool full = false;
    while (!full && !rowids.empty()) {
      const auto [first, last] = rowids.next(descending);
      statement_->reset();
      statement_->bind(1, first).bind(2, last);
      full = fill(ScanBatch::kRows, batch);
      const int64_t end = descending ? first : last;
      // The clamp matters only in a corrupt file, whose rowids can be out of order.
      rowids.advance_past(full ? std::clamp(batch.locators.back().integer, first, last) : end,
                          descending);
    }
    statement_->reset();
  });
}

// True if it stopped before the end of the query.
bool BatchReader::fill(size_t rows, ScanBatch& batch) {
  while (statement_->step()) {
    try {
      add_row(batch);
    } catch (...) {
      batch.clear();  // no half-built row may get out
      throw;
    }
    if (batch.rows.size() >= rows || batch.rows.arena.used() >= ScanBatch::kBytes) {
      return true;
    }
  }
  return false;
}

void BatchReader::add_row(ScanBatch& batch) {
  const size_t row = batch.rows.add();
  int column = 0;
  for (const ScanColumn& wanted : request_.columns) {
    const RawValue raw = statement_->column(column);
    const Converted value = convert(raw, wanted.type, batch.rows.arena, wanted.time_format);
    batch.rows.set(row, column, value.datum, value.is_null);
    const bool refused = value.outcome == Outcome::Refused;
    if (value.outcome != Outcome::Clean && !(refused && request_.refused_is_null)) {
      batch.problems.push_back(
          {row, static_cast<size_t>(column), refused, describe(raw), value.problem});
    }
    ++column;
  }
  for (; column < selected_; ++column) add_locator(column, batch);
}

void BatchReader::add_locator(int column, ScanBatch& batch) {
  RawValue& locator = batch.locators.emplace_back(statement_->column(column));
  if (locator.bytes.empty()) return;
  locator.bytes = copy_to_arena(locator.bytes, batch.rows.arena);
}

}  // namespace pgsink::scan
