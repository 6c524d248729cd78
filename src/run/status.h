#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/file_state.h"
#include "sink/source_state.h"

namespace pgsink {

struct TableStatus {
  std::string name;
  std::string table_class;
  std::string cursor_value;
  int64_t rows_written = 0;
  int64_t rows_quarantined = 0;
  int64_t rows_refused = 0;  // now in the quarantine
  int64_t rows_repaired = 0;
  std::optional<Instant> last_change_at;
};

struct ServerStatus {
  std::string server;
  std::string instance;
  std::string_view state;
  std::optional<int> pid;
  std::optional<Instant> following_since;
  std::optional<Instant> current_at;  // when the target was last known to be current
  std::optional<Instant> last_error_at;
  SourceState source;
  std::vector<TableStatus> tables;
  std::vector<FileState> files;  // in the order of their instances
};

// Those whose owner's rights the caller has; all of them for pg_monitor.
std::vector<Server> visible_servers();

// Waits for no pass. A target that cannot be read shows as the last error.
ServerStatus read_status(const Server& server, bool with_tables);

// The SQLite files of a server with the option `databases`.
std::vector<FileState> read_files(const Server& server);

// The history, with the failures that it does not have yet. The oldest comes first.
std::vector<HistoryEntry> recent_passes(const Server& server);

}  // namespace pgsink
