#include "store/server/boundary.h"

#include <optional>

#include "base/current_error.h"
#include "base/interrupt.h"
#include "base/worker.h"
#include "store/server/server_runtime.h"
#include "store/server/server_status.h"
#include "store/server/server_store.h"

namespace pgsink {
namespace {

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

void throw_host_error() {
  PgsinkError error{};
  pgsink_host_last_error(&error);
  StoreError raised(error.sqlstate, or_empty(error.message), or_empty(error.hint),
                    or_empty(error.detail));
  raised.table = or_empty(error.table);
  raised.constraint = or_empty(error.constraint);
  raised.column = or_empty(error.column);
  throw raised;
}

void export_current_error(PgsinkError* error) noexcept {
  static std::optional<Error> kept;
  try {
    try {
      throw;
    } catch (const StoreError&) {
      *error = {.from_host = true};
    } catch (...) {
      kept = current_error();
      *error = {kept->sqlstate.c_str(), kept->message.c_str(), kept->detail.c_str(),
                kept->hint.c_str()};
    }
  } catch (...) {
    *error = {sqlstate::kOutOfMemory.data(), "out of memory"};
  }
}

Options import_options(const PgsinkOptions& options) {
  Options imported;
  for (int i = 0; i < options.count; ++i) {
    imported.emplace_back(options.items[i].name, options.items[i].value);
  }
  return imported;
}

}  // namespace pgsink

void pgsink_core_start(bool (*interrupt_pending)()) {
  pgsink::set_interrupt_probe(interrupt_pending);
  pgsink::use_store(pgsink::server_store());
  pgsink::use_shared_status(pgsink::server_status());
  pgsink::use_runtime(pgsink::server_runtime());
}

void pgsink_core_stop_threads() { pgsink::Worker::stop_all(); }

bool pgsink_core_validate(PgsinkOptionOwner owner, const PgsinkOptions* options,
                          bool may_read_files, PgsinkError* error) {
  using namespace pgsink;
  return enter_core(error, [&] {
    validate_options(static_cast<OptionOwner>(owner), import_options(*options), may_read_files);
  });
}
