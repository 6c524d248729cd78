#include "sink/row_writer.h"

#include <algorithm>

#include "plan/plan_lookup.h"
#include "sink/constraints.h"
#include "sink/index_narrowing.h"

namespace pgsink {
namespace {

// Each set of columns is a statement to plan, so past this many, updates set every column.
constexpr size_t kMostUpdateShapes = 32;

bool is_volatile(const ColumnPlan& column) { return uses(column, TemplatePart::Form::Now); }

}  // namespace

bool is_compared(const TargetTable& table, size_t column) {
  const ColumnPlan& planned = table.plan().columns[column];
  return planned.origin != ColumnPlan::Origin::Instance && column != table.deleted_at() &&
         !is_volatile(planned);
}

void RowWriter::write_all(const Writes& writes, Picks picks) {
  std::vector<uint32_t> inserts;
  std::vector<PgsinkChange> changes;
  for (const uint32_t row : picks) {
    const Write write = writes.verdicts[row].write;
    if (write == Write::Insert) {
      inserts.push_back(row);
    } else {
      changes.push_back({row, write == Write::Delete, columns_to_keep(writes, row)});
    }
  }
  Rows& rows = writes.batch.rows;
  if (writes.load == nullptr) narrow_indexes_for(table_, rows, picks);
  require_all_written(table_, rows_.change(rows, changes).unfound);
  writes.load != nullptr ? writes.load->insert(rows, inserts) : rows_.insert(rows, inserts);
  for (const uint32_t row : picks) writes.batch.facts[row].disturbed = true;
}

std::optional<StoreError> RowWriter::try_all(const Writes& writes, Picks picks) {
  try {
    store().subtransaction([&] { write_all(writes, picks); });
  } catch (const StoreError& error) {
    if (!is_fault_of_row(table_, error)) throw;
    // A remote target's error comes only after write_all() has returned.
    for (const uint32_t row : picks) writes.batch.facts[row].disturbed = false;
    if (error.sqlstate == sqlstate::kProgramLimit) forget_own_indexes();
    return error;
  }
  return std::nullopt;
}

// Where no query can tell which rows the table rejects, the write is split in half until each
// rejected row is alone.
void RowWriter::write_some(const Writes& writes, Picks picks) {
  std::vector<uint32_t> unblocked;
  if (obstacles_) picks = unblocked = refuse_blocked(writes, picks);
  if (picks.empty()) return;
  const std::optional<StoreError> error = try_all(writes, picks);
  if (!error) return;
  if (!obstacles_) {
    expect_rejections();
    unblocked = refuse_blocked(writes, picks);
    if (unblocked.size() < picks.size()) return write_some(writes, unblocked);
  }
  if (picks.size() == 1) return refuse(writes, picks[0], *error, Retry::Unknown);
  write_some(writes, picks.first(picks.size() / 2));
  write_some(writes, picks.subspan(picks.size() / 2));
}

const Obstacles& RowWriter::expect_rejections() {
  return obstacles_ ? *obstacles_ : obstacles_.emplace(table_);
}

// Returns the other rows.
std::vector<uint32_t> RowWriter::refuse_blocked(const Writes& writes, Picks picks) {
  const Obstacles& obstacles = expect_rejections();
  std::vector<uint32_t> rest(picks.begin(), picks.end());
  const auto is_rejected = [&](uint32_t row) {
    return writes.verdicts[row].rejection != Retry::Never;
  };
  // A row may have counted on another of the same write, which has now been refused.
  for (bool again = true; again && !rest.empty();) {
    obstacles.find(writes.batch, writes.verdicts, rest, Obstacles::Which::Certain,
                   [&](const Obstacle& obstacle) {
                     if (!is_rejected(obstacle.row))
                       refuse(writes, obstacle.row, obstacle.error, Retry::Blocked);
                   });
    again = std::erase_if(rest, is_rejected) > 0 && obstacles.links_rows();
  }
  return rest;
}

void RowWriter::refuse(const Writes& writes, uint32_t row, const Error& why, Retry retry) {
  writes.verdicts[row].rejection = retry;
  RowFacts& facts = writes.batch.facts[row];
  if (facts.key.empty()) {
    stuck_delete = why;
  } else {
    facts.note(Outcome::Refused, why.message, writes.batch.rows.arena);
  }
}

// An update sets only the columns that differ, so that large unchanged values are not stored again.
const bool* RowWriter::columns_to_keep(const Writes& writes, uint32_t row) {
  const TablePlan& plan = table_.plan();
  const RowFacts& facts = writes.batch.facts[row];
  const std::vector<size_t>& differing = writes.verdicts[row].differing;
  auto* kept = reinterpret_cast<bool*>(writes.batch.rows.arena.allocate(plan.columns.size()));
  std::fill_n(kept, plan.columns.size(), true);
  for (const size_t column : differing) kept[column] = false;
  if (facts.presence == Presence::Gone || facts.outcome == Outcome::Refused) return kept;

  if (update_shapes_.size() < kMostUpdateShapes) update_shapes_.insert(differing);
  const bool sets_all = !update_shapes_.contains(differing);
  for (size_t column = 0; column < plan.columns.size(); ++column) {
    if (is_volatile(plan.columns[column]) ||
        (sets_all && is_compared(table_, column) && !is_key(plan, column))) {
      kept[column] = false;
    }
  }
  return kept;
}

}  // namespace pgsink
