#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sink/history.h"
#include "sink/target.h"
#include "values/time.h"

namespace pgsink {

// Why the server waits for pgsink_reload.
enum class Halt { None, NeedsReload, Stopped };

// What the column `halt` says after a cutover by the command, which has no foreign server to mark.
// Reading such a row throws.
inline constexpr std::string_view kCutOverHalt = "cut_over";

// A server's row in <prefix>_sync_source.
struct SourceState {
  std::string instance;
  std::string followed_by;  // the Server::identity() that pgsink_follow was called on
  Halt halt = Halt::None;
  std::string position;                 // the source's own, for a kind that has one
  std::optional<Instant> last_pass_at;  // when the target was last known to be current
  int64_t last_pass_microseconds = 0;
  int64_t last_pass_rows = 0;
  std::string last_error;
  int64_t passes_total = 0;
  int64_t pass_errors_total = 0;
  int64_t rows_written_total = 0;
  int64_t rows_quarantined_total = 0;
  std::optional<int64_t> retained_wal_bytes;  // by its slot on the source, when last looked at
  HistoryEntry minute;  // the follower's passes that the history does not have yet

  bool is_followed(const Server& server) const { return followed_by == server.identity(); }
};

std::optional<SourceState> read_source_state(const Target& target);

// Makes the row if need be, and holds it until the transaction ends, so that passes take turns.
// Under REPEATABLE READ, fails if another pass has committed since the caller's snapshot.
SourceState lock_source_state(const Target& target);

void write_source_state(const Target& target, const SourceState& state);

// Throws if the server was renamed and its defaults now point away from the rows it has copied.
void require_no_stray_copy(const Target& target);

}  // namespace pgsink
