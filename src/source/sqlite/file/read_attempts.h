#pragma once

#include <chrono>

#include "source/sqlite/file/file_image.h"

namespace pgsink {

// Chooses the protection for a read that may have to start again. Only after seconds of failed
// attempts does it take the lock that can block the owner.
class ReadAttempts {
 public:
  using Clock = std::chrono::steady_clock;

  Protection protection() const {
    if (losses_ == 0) return Protection::None;
    const bool keeps_losing = losses_ >= kLosses && Clock::now() - first_loss_ >= kPatience;
    return keeps_losing ? Protection::Locked : Protection::LongRead;
  }

  // Returns whether another attempt is worth making.
  bool lost(Protection used) {
    if (losses_++ == 0) first_loss_ = Clock::now();
    return used != Protection::Locked || ++locked_losses_ < kLosses;
  }

 private:
  static constexpr int kLosses = 3;
  static constexpr std::chrono::seconds kPatience{3};

  int losses_ = 0;
  int locked_losses_ = 0;
  Clock::time_point first_loss_;
};

}  // namespace pgsink
