#pragma once

#include <deque>
#include <functional>
#include <utility>

namespace pgsink {

// Work for the main thread that can wait until it would otherwise be idle.
class DeferredWork {
 public:
  void add(std::function<void()> work) { waiting_.push_back(std::move(work)); }
  bool are_done() const { return waiting_.empty(); }

  void do_next() {
    const std::function<void()> work = std::move(waiting_.front());
    waiting_.pop_front();
    work();
  }

  void do_all() {
    while (!are_done()) do_next();
  }

 private:
  std::deque<std::function<void()>> waiting_;
};

}  // namespace pgsink
