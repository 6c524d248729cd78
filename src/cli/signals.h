#pragma once

#include <exception>

// SIGINT and SIGTERM end the program at once, unless a statement is running: that is cancelled
// first, so that nothing is left at work in the server. A second signal does not wait.
namespace pgsink::cli {

struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

void handle_signals();

// From now on a signal is the ordinary way to stop, with exit status 0.
void expect_interrupt();

// While one lives, a first signal is only noted.
class DeferredInterrupt {
 public:
  DeferredInterrupt();
  ~DeferredInterrupt();
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
};

bool is_interrupted();

}  // namespace pgsink::cli
