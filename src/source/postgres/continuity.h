#pragma once

#include <optional>
#include <string>

#include "source/postgres/slot.h"
#include "source/postgres/timeline.h"

// Whether a stored position is still a place from which the stream can go on.
namespace pgsink::postgres {

// Which slot on the source is this target's to read, advance and drop. A physical copy of the
// target has the original's identifiers and position. Only the timeline that its promotion began
// tells the two apart.
class SlotOwner {
 public:
  explicit SlotOwner(const Server& server);

  bool owns(const Position& position) const;
  void require_owner(const Position& position) const;
  std::string slot_for(const std::optional<Position>& position) const;
  // Zero on a standby.
  uint32_t timeline() const { return timeline_; }

 private:
  bool has_our_name(const Position& position) const;

  const Server& server_;
  std::string base_name_;
  uint32_t timeline_ = 0;
};

// Throws unless the slot holds every change after `position`. After a failover that has lost
// nothing which the target has, it moves the position to the new timeline, and returns where that
// one left the old.
std::optional<Lsn> require_continuity(Connection& source, const SlotStatus& status,
                                      Position& position);

// For a first load.
void require_no_slot(const Server& server, const std::string& slot, const SlotStatus& status);

void require_same_timeline(const std::string& server, const Position& position,
                           const Timeline& timeline);

}  // namespace pgsink::postgres
