#include "sink/obstacles.h"

#include <algorithm>

#include "base/join.h"
#include "plan/plan_lookup.h"
#include "sink/constraints.h"
#include "sink/key_image.h"
#include "sink/look_up.h"

namespace pgsink {
namespace {

// The picked rows as a probe reads them: either the deletes, or the rows that have all their
// values.
Rows probed_rows(const TargetTable& table, const Batch& batch, std::span<const Verdict> verdicts,
                 Picks picks, bool deletes) {
  std::vector<uint32_t> types = {type_oid(Type::Int8), type_oid(Type::Bool)};
  types.insert(types.end(), batch.rows.types().begin(), batch.rows.types().end());
  Rows rows(types);
  const auto instance = column_index(table.plan(), ColumnPlan::Origin::Instance);
  const Datum instance_name = varlena_datum(table.instance(), rows.arena);
  for (const uint32_t pick : picks) {
    const Write write = verdicts[pick].write;
    if (deletes ? write != Write::Delete : batch.facts[pick].presence != Presence::Selected)
      continue;
    const size_t row = rows.add();
    rows.set(row, 0, pick);
    rows.set(row, 1, write == Write::Insert ? 1 : 0);
    const RowView given = batch.rows[pick];
    for (size_t column = 0; column < batch.rows.width(); ++column) {
      rows.set(row, column + 2, given.values[column], given.nulls[column]);
    }
    if (instance) rows.set(row, *instance + 2, instance_name);
  }
  return rows;
}

}  // namespace

void Obstacles::find(const Batch& batch, std::span<const Verdict> verdicts, Picks picks,
                     Which which, const std::function<void(const Obstacle&)>& receiver) const {
  if (probes_.empty()) return;
  const Rows written = probed_rows(table_, batch, verdicts, picks, false);
  const Rows deleted = probed_rows(table_, batch, verdicts, picks, true);
  for (const Probe& probe : probes_) {
    const Rows& rows = probe.kind == Probe::Kind::Delete ? deleted : written;
    if (rows.size() == 0 || (which == Which::Certain && !probe.is_certain)) continue;
    const auto receive = [&](RowView found) {
      Obstacle obstacle{static_cast<uint32_t>(found.integer(0)), probe.error};
      if (probe.kind == Probe::Kind::Conflict && found.boolean(1)) {
        obstacle.holder = key_hash(table_, [&](size_t part) {
          require_type(found, part + 2, table_.type(table_.plan().key[part]));
          return found.values[part + 2];
        });
      }
      receiver(obstacle);
    };
    try {
      store().subtransaction([&] {
        table_.relation()
            .query(probe.sql)
            .in_server_encoding()
            .text(table_.instance())
            .rows(rows.all())
            .run(receive);
      });
    } catch (const StoreError& error) {
      // An expression failed on some row, a right or an operator is lacking, or Citus cannot plan
      // the query. The write will tell.
      if (!is_fault_of_row(table_, error) && !error.sqlstate.starts_with("42") &&
          error.sqlstate != sqlstate::kFeatureNotSupported)
        throw;
    }
  }
}

bool Obstacles::links_rows() const { return std::ranges::any_of(probes_, &Probe::links_rows); }

bool Obstacles::has_conflicts() const {
  return std::ranges::count(probes_, Probe::Kind::Conflict, &Probe::kind) > 0;
}

uint64_t Obstacles::definition_hash() const {
  return hash_bytes(
      join(probes_, ";", [](const Probe& probe) { return probe.is_certain ? probe.sql : ""; }));
}

}  // namespace pgsink
