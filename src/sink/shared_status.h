#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sink/store.h"
#include "values/time.h"

namespace pgsink {

struct FollowerStatus {
  int pid = 0;
  bool in_background = false;  // otherwise it is a session that called pgsink_run
  Instant since = 0;
  Instant current_at = 0;  // when it last saw that the target was current
};

struct Progress {
  Oid server = 0;
  int pid = 0;
  std::string table;
  int64_t rows_done = 0;
  std::optional<int64_t> rows_estimated;
};

// A server's latest failed pass.
struct Failure {
  Instant at = 0;
  int64_t unstored = 0;  // failures up to this one that the server's state row does not count yet
  bool needs_reload = false;
  std::string message;

  bool operator==(const Failure&) const = default;
};

// What the processes that work on one database show to each other outside of any transaction.
// It lasts until the server restarts. The noexcept methods work after an error and in destructors.
class SharedStatus {
 public:
  virtual ~SharedStatus() = default;

  // The noexcept methods do nothing until this, or another method, has succeeded.
  virtual void open() = 0;

  // A background follower if the server has one, or else a session that follows it.
  virtual std::optional<FollowerStatus> follower_of(Oid server) = 0;
  virtual std::vector<Progress> progress() = 0;

  // For the process that follows.
  virtual void show_current(Instant instant) noexcept = 0;
  virtual void clear_following() noexcept = 0;

  virtual void add_failure(Oid server, const std::string& message, bool needs_reload) noexcept = 0;
  virtual std::optional<Failure> last_failure(Oid server) = 0;
  // The present transaction has added so many failures to the server's state row. Other sessions
  // see them as unstored until it commits.
  virtual void mark_stored(Oid server, int64_t count) = 0;
};

void use_shared_status(SharedStatus& chosen);
SharedStatus& shared_status();

}  // namespace pgsink
