#include "base/host_process.h"

PgsinkProcess pgsink_process = {[] { return false; }, [] { return true; }, [] {}, false};
