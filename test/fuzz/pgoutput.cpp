#include "source/postgres/pgoutput.h"

#include <cstdlib>

namespace {

using pgsink::postgres::Cells;

void require_inside(const Cells& cells, std::string_view input) {
  for (const auto& [form, bytes] : cells) {
    if (!bytes.empty() && (bytes.begin() < input.begin() || bytes.end() > input.end()))
      std::abort();
  }
}

}  // namespace

// Whatever a source sends: an error, or values that lie within the message.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  pgsink::postgres::Message message;
  Cells row;
  try {
    message.parse(input);
  } catch (const pgsink::Error&) {
  }
  try {
    pgsink::postgres::parse_copy_row(input, row);
  } catch (const pgsink::Error&) {
  }
  for (const Cells* cells : {&message.before, &message.after, &row}) require_inside(*cells, input);
  return 0;
}
