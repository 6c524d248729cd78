#include "run/runtime.h"

namespace pgsink {
namespace {

Runtime* process_runtime = nullptr;

}  // namespace

void use_runtime(Runtime& chosen) { process_runtime = &chosen; }

Runtime& runtime() { return *process_runtime; }

}  // namespace pgsink
