#pragma once

#include <mutex>
#include <vector>

#include "sink/shared_status.h"

namespace pgsink::remote {

// The status of the command's one server, which only its own threads share. Everybody else learns
// of it from the state row.
class LocalStatus : public SharedStatus {
 public:
  void begin_following();

  void open() override {}
  std::optional<FollowerStatus> follower_of(Oid server) override;
  std::vector<Progress> progress() override { return {}; }
  void show_current(Instant instant) noexcept override;
  void clear_following() noexcept override;
  void add_failure(Oid server, const Failure& failure) noexcept override;
  std::vector<Failure> unstored_failures(Oid server) override;
  void mark_stored(Oid server, int64_t count) override;

 private:
  std::mutex mutex_;
  std::optional<FollowerStatus> follower_;
  std::vector<Failure> failures_;
};

}  // namespace pgsink::remote
