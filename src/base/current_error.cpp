#include "base/current_error.h"

#include <new>

namespace pgsink {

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

}  // namespace pgsink
