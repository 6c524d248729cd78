#include "host/durability.h"

#include <memory>

#include "host/boundary.h"
#include "shim/durability.h"

namespace pgsink::host {
namespace {

void end(void* context, bool aborted) noexcept {
  const std::unique_ptr<Body> undo(static_cast<Body*>(context));
  try {
    if (aborted) (*undo)();
  } catch (...) {
    // Nothing can be raised in the middle of an abort.
  }
}

}  // namespace

uint64_t transaction_id() { return pgsink_host_transaction_id(); }

uint64_t wal_written() { return pgsink_host_wal_written(); }

void make_durable(uint64_t mark) { check_host(pgsink_host_flush_wal(mark)); }

void commit_durably() { pgsink_host_commit_durably(); }

void on_abort(Body undo) {
  auto kept = std::make_unique<Body>(std::move(undo));
  check_host(pgsink_host_on_ending(end, kept.get()));
  static_cast<void>(kept.release());
}

}  // namespace pgsink::host
