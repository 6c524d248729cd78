#include "sink/store.h"

namespace pgsink {
namespace {

Store* process_store = nullptr;

}  // namespace

void use_store(Store& chosen) { process_store = &chosen; }

Store& store() { return *process_store; }

}  // namespace pgsink
