#include "base/interrupt.h"

namespace pgsink {
namespace {

bool (*installed_probe)() = nullptr;

}  // namespace

void set_interrupt_probe(bool (*probe)()) { installed_probe = probe; }

bool interrupt_pending() { return installed_probe != nullptr && installed_probe(); }

Error interrupted_error() { return {sqlstate::kQueryCanceled, "canceling statement"}; }

}  // namespace pgsink
