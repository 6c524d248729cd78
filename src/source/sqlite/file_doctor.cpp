#include "source/sqlite/file_doctor.h"

#include <fmt/core.h>
#include <unistd.h>

#include "source/sqlite/replacement.h"

namespace pgsink {

Findings examine_file(Snapshot& snapshot, const Target& target, const Plan& plan) {
  const Settings& settings = target.settings();
  const TableStates states = read_table_states(target);
  Findings findings;
  if (!snapshot.image().is_wal()) {
    findings.push_back({Severity::Warning, "",
                        "the file is not in WAL mode, so each change makes a pass compare all of "
                        "its pages, and its writer waits for a foreign query or a long load",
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
  for (const TableDescent& table :
       trace_descents(snapshot, target.server(), select_tables(plan, {}), states)) {
    if (table.descent != Descent::Replaced) continue;
    const NeedsReload error = replaced_error(target.server(), table.evidence);
    findings.push_back({Severity::Error, table.plan->name, error.message, error.hint});
  }
  return findings;
}

}  // namespace pgsink
