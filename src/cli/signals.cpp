#include "cli/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

namespace pgsink::cli {
namespace {

std::atomic<bool> deferred = false;
std::atomic<bool> interrupted = false;
std::atomic<bool> expected = false;

void on_signal(int /*number*/) {
  if (deferred && !interrupted.exchange(true)) return;
  if (expected) _exit(0);
  constexpr std::string_view kMessage = "error: interrupted\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

}  // namespace

void handle_signals() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
}

void expect_interrupt() { expected = true; }

DeferredInterrupt::DeferredInterrupt() { deferred = true; }

DeferredInterrupt::~DeferredInterrupt() { deferred = false; }

bool is_interrupted() { return interrupted; }

}  // namespace pgsink::cli
