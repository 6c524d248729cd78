#include "store/server/boundary.h"

#include <new>
#include <optional>

#include "base/interrupt.h"
#include "base/worker.h"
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

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {sqlstate::kOutOfMemory, "out of memory"};
  } catch (const std::exception& error) {
    return {sqlstate::kInternal, error.what()};
  }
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
}

void pgsink_core_stop_threads() { pgsink::Worker::stop_all(); }

bool pgsink_core_validate(PgsinkOptionOwner owner, const PgsinkOptions* options,
                          bool may_read_files, PgsinkError* error) {
  using namespace pgsink;
  return enter_core(error, [&] {
    validate_options(static_cast<OptionOwner>(owner), import_options(*options), may_read_files);
  });
}
