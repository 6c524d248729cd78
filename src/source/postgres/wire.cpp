#include "source/postgres/wire.h"

#include <fmt/core.h>

namespace pgsink::postgres {

Error malformed(std::string_view what) {
  return {"08P01", fmt::format("the source sent {}", what),
          "Connect straight to PostgreSQL 14 or later, with no pooler or proxy between."};
}

bool parse_copy_row(std::string_view message, Cells& cells) {
  // No row starts like this, since it would have 20,551 columns.
  constexpr std::string_view kSignature("PGCOPY\n\377\r\n\0", 11);
  WireReader in(message);
  if (message.starts_with(kSignature)) {
    in.bytes(kSignature.size() + sizeof(uint32_t));
    in.bytes(in.read<uint32_t>());
  }
  const auto count = in.read<int16_t>();
  if (count < 0) return false;
  cells.resize(static_cast<size_t>(count));
  for (Cell& cell : cells) {
    const auto size = in.read<int32_t>();
    cell = size < 0 ? Cell() : Cell{Cell::Form::Binary, in.bytes(static_cast<size_t>(size))};
  }
  return true;
}

}  // namespace pgsink::postgres
