#include "store/server/key_column.h"

#include <algorithm>

#include "base/hash.h"

namespace pgsink {
namespace {

// Each distinct text also needs a header, a pointer, hash slots and room in the sort.
constexpr size_t kBytesOfAText = 48;

// Returns the first eight bytes as a number that sorts as they do.
uint64_t head_of(std::string_view text) {
  uint64_t head = 0;
  text.copy(reinterpret_cast<char*>(&head), sizeof head);
  return __builtin_bswap64(head);
}

}  // namespace

KeyColumn::KeyColumn(bool is_text, size_t most_rows) : is_text_(is_text) {
  // Memory that is never written costs nothing, and growing would need twice as much.
  numbers_.reserve(most_rows);
}

void KeyColumn::add(Datum value, bool is_null) {
  nulls_.push_back(is_null);
  has_nulls_ |= is_null;
  if (is_null) return numbers_.push_back(0);
  numbers_.push_back(is_text_ ? number_of(varlena_payload(value)) : static_cast<int64_t>(value));
}

size_t KeyColumn::bytes() const {
  return numbers_.size() * sizeof(int64_t) + arena_.used() + texts_.size() * kBytesOfAText;
}

uint32_t& KeyColumn::slot_of(std::string_view text) {
  for (size_t place = hash_bytes(text);; ++place) {
    uint32_t& slot = slots_[place & (slots_.size() - 1)];
    if (slot == kFree || varlena_payload(texts_[slot]) == text) return slot;
  }
}

uint32_t KeyColumn::number_of(std::string_view text) {
  // Neighbouring rows often have the same value.
  const auto last = static_cast<uint32_t>(numbers_.empty() ? 0 : numbers_.back());
  if (!texts_.empty() && varlena_payload(texts_[last]) == text) return last;
  if (texts_.size() * 2 >= slots_.size()) {
    slots_.assign(slots_.size() * 2, kFree);
    for (uint32_t n = 0; n < texts_.size(); ++n) slot_of(varlena_payload(texts_[n])) = n;
  }
  uint32_t& slot = slot_of(text);
  if (slot == kFree) {
    slot = static_cast<uint32_t>(texts_.size());
    texts_.push_back(varlena_datum(text, arena_));
    longest_ = std::max(longest_, text.size());
  }
  return slot;
}

std::vector<uint32_t> KeyColumn::order_by_bytes() const {
  const auto text = [this](size_t n) { return varlena_payload(texts_[n]); };
  std::string_view shared = texts_.empty() ? "" : text(0);
  for (size_t n = 1; n < texts_.size(); ++n) {
    while (!text(n).starts_with(shared)) shared.remove_suffix(1);
  }
  std::vector<std::pair<uint64_t, uint32_t>> heads;
  heads.reserve(texts_.size());
  for (uint32_t n = 0; n < texts_.size(); ++n) {
    heads.emplace_back(head_of(text(n).substr(shared.size())), n);
  }
  std::ranges::sort(heads, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : text(a.second) < text(b.second);
  });
  std::vector<uint32_t> order;
  order.reserve(heads.size());
  for (const auto& [head, n] : heads) order.push_back(n);
  return order;
}

void KeyColumn::rank_texts(std::span<const uint32_t> order) {
  std::vector<uint32_t> ranks(order.size());
  const std::vector<Datum> unranked = texts_;
  for (uint32_t rank = 0; rank < order.size(); ++rank) {
    ranks[order[rank]] = rank;
    texts_[rank] = unranked[order[rank]];
  }
  for (uint32_t row = 0; row < numbers_.size(); ++row) {
    if (!is_null(row)) numbers_[row] = ranks[static_cast<size_t>(numbers_[row])];
  }
}

void KeyColumn::sort(std::vector<uint32_t>& rows, bool descending) const {
  const auto key = [&](uint32_t row) { return descending ? ~numbers_[row] : numbers_[row]; };
  if (!std::ranges::is_sorted(rows, {}, key)) {
    struct Item {
      int64_t key;
      uint32_t place;
      uint32_t row;
    };
    std::vector<Item> items;
    items.reserve(rows.size());
    for (uint32_t n = 0; n < rows.size(); ++n) items.push_back({key(rows[n]), n, rows[n]});
    std::ranges::sort(items, [](const Item& a, const Item& b) {
      return a.key != b.key ? a.key < b.key : a.place < b.place;
    });
    std::ranges::transform(items, rows.begin(), &Item::row);
  }
  // NULL is higher than any value.
  if (!has_nulls_) return;
  std::stable_partition(rows.begin(), rows.end(),
                        [&](uint32_t row) { return nulls_[row] == descending; });
}

}  // namespace pgsink
