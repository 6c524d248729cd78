#include "sink/shared_status.h"

namespace pgsink {
namespace {

SharedStatus* process_shared_status = nullptr;

}  // namespace

void use_shared_status(SharedStatus& chosen) { process_shared_status = &chosen; }

SharedStatus& shared_status() { return *process_shared_status; }

}  // namespace pgsink
