#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/target.h"
#include "values/time.h"

namespace pgsink {

// A file's row in <prefix>_sync_files, for a server with the option `databases`.
struct FileState {
  // Other stands for a match that is no SQLite file, and New for one that has no row.
  enum class Health { Current, Failing, NeedsReload, Gone, Other, New };

  std::string instance;
  std::string path;
  Health health = Health::New;
  std::optional<Instant> last_pass_at;
  std::string last_error;
  std::string position;
  // A hash of the file's size and times. While they are the same, a pass has nothing to do there.
  std::optional<int64_t> stamp;
  int64_t schema = 0;  // a hash, which files at the same version share

  bool operator==(const FileState&) const = default;
  bool is_in_trouble() const { return health == Health::Failing || health == Health::NeedsReload; }
};

std::string_view health_name(FileState::Health health);

// The server's rows, in no order.
std::vector<FileState> read_file_states(const Target& target);
void write_file_state(const Target& target, const FileState& state);
// Makes the next pass look at every file.
void void_file_stamps(const Target& target);

// The server's own position says when it last looked at all of its files. An unchanged file's row
// is not written just to say so.
std::string position_of_file_set(Instant looked_at);
std::optional<Instant> file_set_looked_at(std::string_view position);

}  // namespace pgsink
