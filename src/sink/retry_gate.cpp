#include "sink/retry_gate.h"

#include <chrono>

namespace pgsink {
namespace {

// Some obstacles disappear without any write, as when a CHECK constraint compares with now().
constexpr std::chrono::microseconds kLongestWait = std::chrono::hours(1);

}  // namespace

RetryGate::RetryGate(const Target& target, const TargetTable& table, const Obstacles& obstacles,
                     bool watches_own_rows)
    : target_(target),
      table_(table),
      watches_own_rows_(watches_own_rows),
      definition_(obstacles.definition_hash()),
      reported_(WriteCounts::read(table, watches_own_rows, WriteCounts::By::Reported)) {
  target
      .query(target.tables,
             "SELECT retry_mark, retried_at FROM {table} WHERE {instance} = $1 AND table_name = $2",
             table.plan().name)
      .run([&](RowView row) {
        stored_mark_ = row.optional_integer(0);
        tried_at_ = row.integer(1);
      });
}

// Reporting moves a count from one term to the other, and so leaves the sum as it is.
int64_t RetryGate::mark(bool has_unknown) const {
  const WriteCounts own =
      WriteCounts::read(table_, watches_own_rows_, WriteCounts::By::ThisSession);
  const auto counted = has_unknown ? &WriteCounts::everywhere : &WriteCounts::related;
  return static_cast<int64_t>(definition_ + reported_.*counted + own.*counted);
}

bool RetryGate::is_open(bool has_unknown) const {
  // The statistics of a distributed table are on other nodes.
  return table_.relation().distributed || !stored_mark_ ||
         began_ - tried_at_ > kLongestWait.count() || *stored_mark_ != mark(has_unknown);
}

void RetryGate::close(bool has_unknown) const {
  // A table's first pass has not stored its state yet.
  target_
      .query(target_.tables,
             "INSERT INTO {table} ({instance}, table_name, cursor_kind, retry_mark, retried_at)"
             " VALUES ($1, $2, '', $3, $4) ON CONFLICT ({instance}, table_name)"
             " DO UPDATE SET retry_mark = $3, retried_at = $4",
             table_.plan().name)
      .integer(mark(has_unknown))
      .instant(began_)
      .run();
}

void RetryGate::leave_open(const Target& target, const TargetTable& table) {
  target
      .query(target.tables,
             "UPDATE {table} SET retry_mark = NULL WHERE {instance} = $1 AND table_name = $2"
             " AND retry_mark IS NOT NULL",
             table.plan().name)
      .run();
}

}  // namespace pgsink
