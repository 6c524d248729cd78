#include "cli/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "base/interrupt.h"

namespace pgsink::cli {
namespace {

std::atomic<int> deferred = 0;
std::atomic<bool> interrupted = false;
std::atomic<bool> expected = false;

void on_signal(int /*number*/) {
  if (deferred > 0 && !interrupted.exchange(true)) {
    // A cancel may never reach the server, so SIGALRM ends the process after a while.
    constexpr unsigned kPatienceSeconds = 5;
    alarm(kPatienceSeconds);
    return;
  }
  if (expected) _exit(0);
  constexpr std::string_view kMessage = "error: interrupted\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

}  // namespace

void handle_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGALRM}) std::signal(number, on_signal);
  set_interrupt_probe(is_interrupted);
}

void expect_interrupt() { expected = true; }

DeferredInterrupt::DeferredInterrupt() { ++deferred; }

DeferredInterrupt::~DeferredInterrupt() { --deferred; }

bool is_interrupted() { return interrupted; }

}  // namespace pgsink::cli
