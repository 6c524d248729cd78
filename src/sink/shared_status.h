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

// A failed pass that the target has no record of yet.
struct Failure {
  Instant started_at = 0;
  Instant at = 0;
  std::string message;
  bool needs_reload = false;
  int64_t count = 1;  // more where it also stands for earlier ones, for which there was no room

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

  virtual void add_failure(Oid server, const Failure& failure) noexcept = 0;
  // The oldest comes first.
  virtual std::vector<Failure> unstored_failures(Oid server) = 0;
  // The present transaction has stored the oldest failures, whose counts add up to `count`. Other
  // sessions see them as unstored until it commits.
  virtual void mark_stored(Oid server, int64_t count) = 0;
};

void use_shared_status(SharedStatus& chosen);
SharedStatus& shared_status();

}  // namespace pgsink
