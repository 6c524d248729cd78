#pragma once

#include <span>
#include <vector>

#include "rows/rows.h"

namespace pgsink {

// One column of an index that is being built, with a number for each row's value. For text, that
// is the value's place in a list of the distinct ones, so that few texts are ever compared.
class KeyColumn {
 public:
  KeyColumn(bool is_text, size_t most_rows);

  void add(Datum value, bool is_null);
  // The memory that it takes, and the size of its longest value.
  size_t bytes() const;
  size_t longest() const { return longest_; }

  // Call these after the last add(). Most collations sort ids as their bytes do, so the order by
  // bytes usually leaves the collation's sort nothing to move.
  std::span<const Datum> texts() const { return texts_; }
  std::vector<uint32_t> order_by_bytes() const;
  // Renumbers the texts in this order, so that sort() can compare their numbers.
  void rank_texts(std::span<const uint32_t> order);

  // Sorts row numbers as a B-tree would by default, and keeps the order of equal ones.
  void sort(std::vector<uint32_t>& rows, bool descending) const;

  bool is_null(uint32_t row) const { return has_nulls_ && nulls_[row]; }
  Datum value(uint32_t row) const {
    return is_text_ ? texts_[static_cast<size_t>(numbers_[row])]
                    : static_cast<Datum>(numbers_[row]);
  }
  bool are_equal(uint32_t a, uint32_t b) const {
    return numbers_[a] == numbers_[b] && is_null(a) == is_null(b);
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  uint32_t number_of(std::string_view text);
  uint32_t& slot_of(std::string_view text);

  bool is_text_;
  std::vector<int64_t> numbers_;  // 0 for NULL
  std::vector<bool> nulls_;
  bool has_nulls_ = false;
  size_t longest_ = sizeof(int64_t);

  Arena arena_;
  std::vector<Datum> texts_;
  std::vector<uint32_t> slots_ = std::vector(64, kFree);  // an open hash table of their numbers
};

}  // namespace pgsink
