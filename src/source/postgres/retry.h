#pragma once

#include <optional>
#include <set>
#include <string>

#include "source/postgres/capture.h"

// What ends one attempt at a pass, and what the next attempt then does otherwise.
namespace pgsink::postgres {

struct RetryHints {
  std::set<uint32_t> to_compare;  // without a look at their changes
  std::set<uint32_t> to_empty;
  EarlierNames earlier_names;
  bool replays_before_comparing = true;
  bool one_at_a_time = false;
  std::optional<Lsn> stop_before;
};

// The source's definitions have changed since they were read. Starting over mends it.
class OutOfDate : public Error {
 public:
  explicit OutOfDate(const std::string& table)
      : Error(sqlstate::kSerializationFailure,
              "table " + table + " was altered or truncated during the pass",
              "Run the pass again.") {}
};

// The stream cannot bring this table up to date. Comparing it with a snapshot can.
class MustCompare : public Error {
 public:
  explicit MustCompare(const CapturedTable& captured)
      : Error(sqlstate::kNotInPrerequisiteState,
              "the changes to " + captured.source.name + " do not fit its copy",
              "Run pgsink_backfill() to compare it with the source."),
        oid(captured.source.oid) {}

  uint32_t oid;
};

// The session's early_snapshot has been begun. A follower waits for it outside any transaction.
class SnapshotNotReady : public Error {
 public:
  SnapshotNotReady() : Error(sqlstate::kInternal, "the source's snapshot is not ready") {}
};

// For statements that name the source's tables and columns as the catalogs showed them.
inline void altered_if_it_fails(const std::string& table, const Body& statements) {
  try {
    statements();
  } catch (const SourceError& error) {
    constexpr std::string_view kUndefinedSchema = "3F000";
    if (error.sqlstate == sqlstate::kUndefinedTable || error.sqlstate == kUndefinedSchema ||
        error.sqlstate == sqlstate::kUndefinedColumn) {
      throw OutOfDate(table);
    }
    throw;
  }
}

}  // namespace pgsink::postgres
