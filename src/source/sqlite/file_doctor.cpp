// Doctor's checks of a SQLite file.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "source/sqlite/replacement.h"
#include "source/sqlite/sqlite_source.h"

namespace pgsink {

void SqliteSource::examine(const Target& target, const Plan& plan, Findings& findings) {
  const Settings& settings = server_.settings;
  const TableStates states = read_table_states(target);
  Snapshot snapshot(settings.database);
  if (!snapshot.image().is_wal()) {
    findings.push_back({Severity::Warning, "",
                        "the file is not in WAL mode, so its writer waits while it is being read",
                        "Have its owner run PRAGMA journal_mode = WAL once."});
  } else if (FileStamp::of(snapshot.path() + "-wal").exists() && !snapshot.image().has_writer()) {
    findings.push_back(
        {Severity::Warning, "",
         fmt::format("\"{}-wal\" is there but no writer is, so a copy of the database file alone "
                     "may lack rows",
                     snapshot.path()),
         "pgsink reads it correctly. Before you copy the file, start and stop its application, or "
         "use the sqlite3 shell's .backup."});
  }
  if (!settings.wake.empty() && access(settings.wake.c_str(), W_OK) != 0) {
    findings.push_back({Severity::Warning, "",
                        fmt::format("the socket \"{}\" is absent or not writable", settings.wake),
                        "A follower still wakes when the file changes. Start Apiary, or correct "
                        "the option \"wake\"."});
  }
  for (const TableDescent& table : trace_descents(snapshot, server_, plan, states)) {
    if (table.descent != Descent::Replaced) continue;
    const NeedsReload error = replaced_error(server_, table.evidence);
    findings.push_back({Severity::Error, table.plan->name, error.message, error.hint});
  }
}

}  // namespace pgsink
