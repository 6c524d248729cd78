#pragma once

#include <optional>

#include "source/pacer.h"

namespace pgsink {

// When a follower of a SQLite file does what. It reads no clock and no file.
class Schedule {
 public:
  using Duration = Clock::duration;

  enum class Work {
    Load,     // a full pass in the foreground, or a piece of one
    Recent,   // as Depth
    Quick,    // as Depth
    Survey,   // start comparing in the background
    Compare,  // the full pass that takes the result
  };

  explicit Schedule(Duration interval) : interval_(interval) {}

  void source_changed(Clock::time_point now);
  void survey_finished(Duration cost);
  // Keeps out of the file for a while, so that its owner can reset its WAL.
  void stand_back(Clock::time_point until) { not_before_ = std::max(not_before_, until); }

  struct Next {
    Work work;
    Clock::time_point at;
  };
  Next next(Clock::time_point now) const;

  void started(Work work, Clock::time_point now);
  void finished(Clock::time_point now, bool unfinished);

  bool is_surveying() const { return phase_ == Phase::Surveying; }
  bool is_between_pieces() const { return loaded_in_pieces_; }
  bool has_caught_up() const { return phase_ != Phase::Loading && !changed_; }

 private:
  enum class Phase { Loading, Following, Surveying, Surveyed };

  Duration interval_;
  Phase phase_ = Phase::Loading;
  bool loaded_in_pieces_ = false;
  bool changed_ = false;  // since the last pass began
  Work work_ = Work::Load;
  Clock::time_point started_at_, finished_at_, changed_at_, not_before_;

  Clock::time_point quick_started_at_, quick_finished_at_;
  Duration quick_cost_{};
  Clock::time_point full_started_at_, full_due_at_;
  Duration survey_cost_{};
};

}  // namespace pgsink
