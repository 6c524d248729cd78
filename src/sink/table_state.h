#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "sink/target.h"

namespace pgsink {

// A table's row in <prefix>_sync_state.
struct TableState {
  std::string server;  // empty in a row that the Go pgsink left
  int64_t rows_written = 0;
  int64_t rows_quarantined = 0;
  std::optional<Instant> last_change_at;

  // Of the plan and the target table that the positions below and the digests hold for.
  std::optional<int64_t> fingerprint;
  bool holds_rows = false;
  bool odd_keys = false;  // some key cannot be looked up by its converted value
  bool loading = false;   // a load in pieces has reached last_rowid

  std::optional<int64_t> watermark;  // of the cursor column
  std::optional<int64_t> last_rowid;
  std::string last_key;  // of that row, whose rowid may be reused

  std::optional<int64_t> sequence;
  std::string anchors;

  bool operator==(const TableState&) const = default;
};

// By target table name.
using TableStates = std::map<std::string, TableState>;

// The rows of the server's instance.
TableStates read_table_states(const Target& target);

void write_table_state(const Target& target, const TablePlan& plan, const TableState& state);
// Only rows_written and last_change_at, of a row that exists: cheaper, for a stream of commits.
void write_table_counters(const Target& target, const std::string& table, const TableState& state);

// Every other copy that this server has written, under any instance, must be compared before it is
// trusted again.
void void_positions_except(const Target& target, const std::vector<const TablePlan*>& kept);

// Whether any instance has completed a pass over the table.
bool has_been_filled(const Target& target, const std::string& table);

// Throws if another server writes this table and instance, or writes this table at all where it
// has no instance column. A claim lapses when its server is dropped or pointed elsewhere.
void require_unclaimed(const Target& target, const std::string& table);

// The same, and then voids the positions of whoever wrote these rows before.
void claim(const Target& target, const std::string& table);

}  // namespace pgsink
