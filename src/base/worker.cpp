#include "base/worker.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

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

// Linux may leave a new thread on its creator's processor for longer than a short job lasts, with
// another one idle. This moves it once, and binds it to nothing.
void move_off(int processor, pthread_t thread) {
  cpu_set_t allowed;
  if (processor < 0 || sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  pthread_setaffinity_np(thread, sizeof others, &others);
  pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

}  // namespace

Worker::Worker(std::function<void()> body, std::function<void()> stop) : stop_(std::move(stop)) {
  live_workers.reserve(live_workers.size() + 1);  // nothing may throw once the thread runs
  const SignalsBlocked blocked;
  const std::lock_guard lock(starting_);
  const int processor = sched_getcpu();
  // Either thread may be the one that runs next.
  thread_ = std::thread([this, processor, run = std::move(body)] {
    move_off(processor, pthread_self());
    try {
      run();
    } catch (...) {
      failure_ = std::current_exception();
    }
    const std::lock_guard once_moved(starting_);
    finished_ = true;
  });
  live_workers.push_back(this);
  move_off(processor, thread_.native_handle());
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
