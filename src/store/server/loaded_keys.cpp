#include "store/server/loaded_keys.h"

#include <algorithm>
#include <utility>

namespace pgsink {
namespace {

constexpr size_t kLongestKey = 100;
constexpr size_t kMostBytes = size_t{32} << 20;
constexpr size_t kBytesPerKey = 80;  // besides its text, while it is sorted and indexed

// The first bytes after those that all keys share, as a number that sorts alike.
uint64_t head_of(std::string_view rest) {
  uint64_t head = 0;
  rest.copy(reinterpret_cast<char*>(&head), sizeof head);
  return __builtin_bswap64(head);
}

}  // namespace

LoadedKeys::LoadedKeys(std::optional<std::string_view> instance)
    : keys_(std::vector<uint32_t>(instance ? 2 : 1, type_oid(Type::Text))) {
  if (instance) instance_ = varlena_datum(*instance, keys_.arena);
}

bool LoadedKeys::add(std::string_view key, PgsinkPlace place) {
  const size_t row = keys_.add();
  keys_.set(row, 0, varlena_datum(key, keys_.arena));
  if (instance_ != 0) keys_.set(row, 1, instance_);
  places_.push_back(place);
  return key.size() <= kLongestKey && keys_.arena.used() + row * kBytesPerKey <= kMostBytes;
}

LoadedKeys::Sorted LoadedKeys::sort() {
  const auto key = [this](size_t row) { return keys_[row].bytes(0); };
  std::string_view shared = keys_.size() > 0 ? key(0) : "";
  for (size_t row = 1; row < keys_.size(); ++row) {
    while (!key(row).starts_with(shared)) shared.remove_suffix(1);
  }
  std::vector<std::pair<uint64_t, uint32_t>> heads;
  heads.reserve(keys_.size());
  for (uint32_t row = 0; row < keys_.size(); ++row) {
    heads.emplace_back(head_of(key(row).substr(shared.size())), row);
  }
  std::ranges::sort(heads, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : key(a.second) < key(b.second);
  });

  const std::vector<PgsinkPlace> unsorted = std::exchange(places_, {});
  for (const auto& [head, row] : heads) {
    order_.push_back(row);
    places_.push_back(unsorted[row]);
  }
  return {keys_.only(order_), places_.data()};
}

}  // namespace pgsink
