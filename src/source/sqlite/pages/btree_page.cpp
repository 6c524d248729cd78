#include "source/sqlite/pages/btree_page.h"

#include <optional>

namespace pgsink {
namespace {

constexpr size_t kSmallestUsableSize = 480;
constexpr uint64_t kLargestRecord = 0x7fffffff;

// SQLite's kind: big-endian, in up to nine bytes. Nothing if `bytes` ends within it.
inline std::optional<uint64_t> read_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (size_t n = 0; n < bytes.size(); ++n) {
    const auto byte = static_cast<uint8_t>(bytes[n]);
    value = n == 8 ? value << 8 | byte : value << 7 | (byte & 0x7fU);
    if (n < 8 && byte >= 0x80) continue;
    bytes.remove_prefix(n + 1);
    return value;
  }
  return std::nullopt;
}

[[noreturn]] void throw_overrun() { throw MalformedPage("a cell runs past the end of the page"); }

inline uint64_t cell_varint(std::string_view& cell) {
  const std::optional<uint64_t> value = read_varint(cell);
  if (!value) throw_overrun();
  return *value;
}

inline std::string_view cell_bytes(std::string_view& cell, size_t size) {
  if (size > cell.size()) throw_overrun();
  const std::string_view bytes(cell.data(), size);
  cell.remove_prefix(size);
  return bytes;
}

uint64_t size_of_value(uint64_t serial_type) {
  constexpr uint64_t kSizes[] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
  return serial_type < std::size(kSizes) ? kSizes[serial_type] : (serial_type - 12) / 2;
}

RawValue value_of(uint64_t serial_type, std::string_view bytes) {
  if (serial_type >= 12) {
    return serial_type % 2 == 0 ? RawValue::of_blob(bytes) : RawValue::of_text(bytes);
  }
  if (serial_type == 0 || serial_type > 9) return {};
  if (serial_type > 7) return RawValue::of_integer(serial_type == 9 ? 1 : 0);
  uint64_t bits = (bytes[0] & 0x80) != 0 ? ~uint64_t{0} : 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<uint8_t>(byte);
  return serial_type == 7 ? RawValue::of_real(std::bit_cast<double>(bits))
                          : RawValue::of_integer(static_cast<int64_t>(bits));
}

}  // namespace

BtreePage::BtreePage(std::string_view usable) : page_(usable) {
  if (page_.size() < kSmallestUsableSize) throw MalformedPage("too much of the page is reserved");
  constexpr char kLeaf = 8, kIndex = 2, kTable = 5;
  const int tree_type = page_[0] & ~kLeaf;
  if (tree_type != kIndex && tree_type != kTable) throw MalformedPage("it is no B-tree page");
  is_leaf_ = (page_[0] & kLeaf) != 0;
  is_index_ = is_index_page(page_);
  cell_count_ = big_endian_16(&page_[3]);
  if (header_size() + 2 * cell_count_ > page_.size()) throw MalformedPage("it has too many cells");
}

PageNumber BtreePage::last_child() const { return big_endian_32(&page_[8]); }

size_t BtreePage::local_size(uint64_t record_size) const {
  const size_t usable = page_.size();
  const size_t most = is_index_ ? (usable - 12) * 64 / 255 - 23 : usable - 35;
  if (record_size <= most) return record_size;
  const size_t least = (usable - 12) * 32 / 255 - 23;
  const size_t filling_last_overflow = least + (record_size - least) % (usable - 4);
  return filling_last_overflow <= most ? filling_last_overflow : least;
}

BtreePage::Cell BtreePage::cell(size_t index) const {
  std::string_view bytes = page_;
  cell_bytes(bytes, big_endian_16(&page_[header_size() + 2 * index]));
  Cell cell;
  if (!is_leaf_) cell.child = big_endian_32(cell_bytes(bytes, 4).data());
  if (is_leaf_ || is_index_) cell.size = cell_varint(bytes);
  if (!is_index_) cell.rowid = static_cast<int64_t>(cell_varint(bytes));
  if (cell.size > kLargestRecord) throw MalformedPage("a row is larger than any can be");
  cell.local = cell_bytes(bytes, local_size(cell.size));
  if (cell.local.size() < cell.size) cell.overflow = big_endian_32(cell_bytes(bytes, 4).data());
  return cell;
}

bool decode_record(std::string_view prefix, size_t count, std::vector<RawValue>& values) {
  values.clear();
  std::string_view header = prefix;
  const std::optional<uint64_t> header_size = read_varint(header);
  const size_t read = prefix.size() - header.size();
  if (!header_size || *header_size > prefix.size() || *header_size < read) return false;
  header = header.substr(0, *header_size - read);
  std::string_view body = prefix.substr(*header_size);
  while (values.size() < count) {
    const std::optional<uint64_t> serial_type = read_varint(header);
    const uint64_t size = size_of_value(serial_type.value_or(0));
    if (!serial_type || size > body.size()) return false;
    values.push_back(value_of(*serial_type, body.substr(0, size)));
    body.remove_prefix(size);
  }
  return true;
}

}  // namespace pgsink
