#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace pgsink {

// A thread inside a backend. It receives no signals and must never call PostgreSQL.
// Only the main thread creates and destroys one.
class Worker {
 public:
  // `stop` must make `body` return soon. It is called from the main thread, perhaps twice.
  Worker(std::function<void()> body, std::function<void()> stop);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  bool finished() const { return finished_; }

  // Waits for the body, and throws what it threw.
  void finish();

  // FATAL exits the process without unwinding, so the shim calls this from an exit hook.
  static void stop_all() noexcept;

 private:
  void stop_and_join() noexcept;

  std::function<void()> stop_;
  std::exception_ptr failure_;
  std::atomic<bool> finished_ = false;
  std::mutex starting_;  // keeps the thread alive until it has been moved
  std::thread thread_;
};

}  // namespace pgsink
