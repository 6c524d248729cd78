// Stored blocks and keys come back from a table that its owner can edit.
#include "base/error.h"
#include "rows/blocks.h"
#include "rows/key.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pgsink;
  try {
    each_entry({reinterpret_cast<const char*>(data), size}, [](std::string_view key, uint64_t) {
      std::string again;
      for (const RawValue& part : key_parts(key)) append_key_part(again, part);
      if (again != key) __builtin_trap();
      key_text(key, false);
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): damage must be an Error, and no crash
  }
  return 0;
}
