#pragma once

#include <exception>

#include "base/error.h"
#include "plan/settings.h"
#include "sink/store.h"
#include "store/server/shim/core.h"

// Where exceptions and PostgreSQL's errors meet. Neither ever crosses the other's frames.
namespace pgsink {

[[noreturn]] void throw_host_error();

// Wraps every call of a pgsink_host_* function.
inline void check_host(bool succeeded) {
  if (!succeeded) throw_host_error();
}

void export_current_error(PgsinkError* error) noexcept;

// The body of every extern "C" entry to the core.
template <typename Body>
bool enter_core(PgsinkError* error, Body&& body) noexcept {
  try {
    body();
    return true;
  } catch (...) {
    export_current_error(error);
    return false;
  }
}

// Lets the shim call back into C++. An exception waits here while the C frames return.
template <typename Function>
class Callback {
 public:
  explicit Callback(Function& function) : function_(function) {}

  template <typename... Args>
  static bool call(void* context, Args... args) noexcept {
    auto& self = *static_cast<Callback*>(context);
    try {
      self.function_(args...);
      return true;
    } catch (...) {
      self.failure_ = std::current_exception();
      return false;
    }
  }

  // Takes the result of the shim function that made the calls.
  void check(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    check_host(succeeded);
  }

 private:
  Function& function_;
  std::exception_ptr failure_;
};

Options import_options(const PgsinkOptions& options);

}  // namespace pgsink
