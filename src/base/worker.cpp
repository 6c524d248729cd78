#include "base/worker.h"

#include <csignal>
#include <utility>
#include <vector>

namespace pgsink {
namespace {

std::vector<Worker*> live_workers;

// A new thread inherits the mask, and PostgreSQL's handlers may run only on the main thread.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t previous_{};
};

}  // namespace

Worker::Worker(std::function<void()> body, std::function<void()> stop) : stop_(std::move(stop)) {
  live_workers.reserve(live_workers.size() + 1);  // nothing may throw once the thread runs
  const SignalsBlocked blocked;
  thread_ = std::thread([this, run = std::move(body)] {
    try {
      run();
    } catch (...) {
      failure_ = std::current_exception();
    }
    finished_ = true;
  });
  live_workers.push_back(this);
}

Worker::~Worker() {
  stop_and_join();
  std::erase(live_workers, this);
}

void Worker::finish() {
  if (thread_.joinable()) thread_.join();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Worker::stop_all() noexcept {
  for (Worker* worker : live_workers) worker->stop_and_join();
}

void Worker::stop_and_join() noexcept {
  if (!thread_.joinable()) return;
  if (!finished_) stop_();
  thread_.join();
}

}  // namespace pgsink
