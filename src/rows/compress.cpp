#include "rows/compress.h"

#include <lz4.h>

#include <algorithm>
#include <cstring>

namespace pgsink {
namespace {

// TOAST_TUPLE_THRESHOLD with 8 kB pages, less the row's header and fixed-width values.
constexpr size_t kRowFits = 1900;
constexpr size_t kWorthCompressing = 128;

constexpr size_t kCompressedHeader = 8;
constexpr uint32_t kFormBits = 3;
constexpr uint32_t kCompressedFlag = 2;
constexpr uint32_t kLz4Method = uint32_t{1} << 30;

// Returns the bytes saved. The plain value's Datum is kept just before the compressed one.
size_t compress_value(Rows& rows, size_t row, size_t column) {
  const std::string_view plain = rows[row].bytes(column);
  const int size = static_cast<int>(plain.size());
  const int room = LZ4_compressBound(size);
  char* const start =
      rows.arena.allocate(sizeof(Datum) + kCompressedHeader + static_cast<size_t>(room));
  char* const packed = start + sizeof(Datum);
  const auto packed_size =
      kCompressedHeader + static_cast<size_t>(LZ4_compress_default(
                              plain.data(), packed + kCompressedHeader, size, room));
  if (packed_size >= plain.size()) {
    rows.arena.shrink_last(start, 0);
    return 0;
  }
  rows.arena.shrink_last(packed, packed_size);
  std::memcpy(start, &rows[row].values[column], sizeof(Datum));
  const uint32_t header[] = {static_cast<uint32_t>(packed_size << 2) | kCompressedFlag,
                             static_cast<uint32_t>(size) | kLz4Method};
  std::memcpy(packed, header, sizeof header);
  rows.set(row, column, pointer_datum(packed));
  return plain.size() - packed_size;
}

}  // namespace

void compress_row(Rows& rows, size_t row, const std::vector<size_t>& columns, size_t row_bytes) {
  if (row_bytes <= kRowFits) return;
  std::vector<std::pair<size_t, size_t>> by_size;
  for (const size_t column : columns) {
    const size_t size = rows[row].bytes(column).size();
    if (size >= kWorthCompressing) by_size.emplace_back(size, column);
  }
  std::ranges::sort(by_size, std::greater());
  for (const auto& [size, column] : by_size) {
    if (row_bytes <= kRowFits) return;
    const size_t saved = compress_value(rows, row, column);
    // What is still too large leaves the row for the TOAST table.
    row_bytes -= std::min(row_bytes, size - saved > kRowFits ? size : saved);
  }
}

void uncompress_row(Rows& rows, size_t row, const std::vector<size_t>& columns) {
  for (const size_t column : columns) {
    if (rows[row].is_null(column)) continue;
    const char* value = datum_pointer(rows[row].values[column]);
    if ((static_cast<uint8_t>(*value) & kFormBits) != kCompressedFlag) continue;
    Datum plain = 0;
    std::memcpy(&plain, value - sizeof plain, sizeof plain);
    rows.set(row, column, plain);
  }
}

}  // namespace pgsink
