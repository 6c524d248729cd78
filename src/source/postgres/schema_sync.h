#pragma once

#include <optional>
#include <set>
#include <vector>

#include "source/postgres/retry.h"
#include "source/postgres/session.h"
#include "source/postgres/table_migration.h"

namespace pgsink::postgres {

// The OIDs of the source's tables that a pass does more with than apply their changes.
struct Comparisons {
  std::set<uint32_t> all;
  // Their changes are applied first, for what a snapshot no longer shows: deleted rows of an
  // archive, and the values of dropped columns.
  std::set<uint32_t> after_replay;
  std::set<uint32_t> not_requested;  // the tables, compared or not, that the request leaves out

  // Whether only the comparison writes the table, and its changes in the stream are skipped.
  bool skips_changes(uint32_t oid) const {
    return all.contains(oid) && !after_replay.contains(oid);
  }
};

// Makes the target's tables fit the session's capture, and finds those that must be compared.
class SchemaSync {
 public:
  // It changes nothing in the target yet. `has_position` is false for a first load or a reload.
  SchemaSync(CaptureSession& session, const Target& target, const PassRequest& request,
             const RetryHints& hints, bool has_position);

  const Comparisons& comparisons() const { return comparisons_; }

  // The error to stop with, if some DDL cannot be followed, and the tables that have had it.
  std::optional<NeedsReload> obstacle() const;
  std::set<uint32_t> blocked_tables() const;

  void apply();

 private:
  void choose_tables();
  void choose_comparison(const TableMigration& migration, bool has_position);
  const std::vector<TableMigration::Step>& blocking_steps(const TableMigration& migration) const;

  CaptureSession& session_;
  const Target& target_;
  const PassRequest& request_;
  const RetryHints& hints_;
  const bool may_migrate_;
  std::vector<TableMigration> migrations_;
  Comparisons comparisons_;
};

// Nothing unless this server has loaded the table, and has kept it current since.
std::optional<int64_t> stored_fingerprint(const CaptureSession& session, const TablePlan& plan);

// Records that no further change to this departed table is to be applied.
void end_departed_table(CaptureSession& session, const Target& target, uint32_t oid);

// Records that the copy is exact for this definition.
void store_table_state(CaptureSession& session, const Target& target, const CapturedTable& captured,
                       int64_t fingerprint);

}  // namespace pgsink::postgres
