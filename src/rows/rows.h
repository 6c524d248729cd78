#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "rows/row_array.h"
#include "values/datum.h"
#include "values/type.h"

namespace pgsink {

// One row of Datums that something else owns.
struct RowView {
  const Datum* values;
  const bool* nulls;
  // Given for a query's row: a table's owner can retype a column, and a number is no pointer.
  const uint32_t* types = nullptr;

  void require_type(size_t column, uint32_t type) const {
    if (types != nullptr && types[column] != type) throw_retyped();
  }
  [[noreturn]] static void throw_retyped() {
    throw Error(sqlstate::kDatatypeMismatch,
                "a column in the target schema does not have the type that pgsink expects",
                "Give it its former type again.");
  }

  bool is_null(size_t column) const { return nulls[column]; }
  bool boolean(size_t column) const { return !nulls[column] && values[column] != 0; }
  // Of a bigint, timestamptz or oid. Zero for NULL.
  int64_t integer(size_t column) const { return static_cast<int64_t>(values[column]); }
  std::optional<int64_t> optional_integer(size_t column) const {
    return nulls[column] ? std::nullopt : std::optional(integer(column));
  }
  // Of a text or bytea. Empty for NULL.
  std::string_view bytes(size_t column) const {
    if (types != nullptr && types[column] != type_oid(Type::Bytea))
      require_type(column, type_oid(Type::Text));
    return nulls[column] ? std::string_view() : varlena_payload(values[column]);
  }
  std::string text(size_t column) const { return std::string(bytes(column)); }
};

// Rows of Datums, laid out as the shim takes them. The arena holds what they point to.
class Rows {
 public:
  explicit Rows(std::vector<uint32_t> types) : types_(std::move(types)) {}

  // The new row is all NULL.
  size_t add() {
    // What lies past the last row is always NULL.
    if (const size_t needed = (size_ + 1) * width(); needed > values_.size()) {
      values_.resize(2 * needed - width());
      nulls_.resize(values_.size(), 1);
    }
    return size_++;
  }

  void set(size_t row, size_t column, Datum value, bool is_null = false) {
    values_[row * width() + column] = value;
    nulls_[row * width() + column] = static_cast<uint8_t>(is_null);
  }

  void drop_last() { truncate(size_ - 1); }

  void clear() {
    truncate(0);
    arena.reset();
  }

  const std::vector<uint32_t>& types() const { return types_; }
  size_t size() const { return size_; }
  size_t width() const { return types_.size(); }

  RowView operator[](size_t row) const {
    return {values_.data() + row * width(),
            reinterpret_cast<const bool*>(nulls_.data()) + row * width()};
  }

  PgsinkRows all() const {
    const RowView first = (*this)[0];
    return {static_cast<int>(width()), types_.data(), first.values, first.nulls, size_};
  }

  PgsinkRows only(std::span<const uint32_t> picks) const {
    PgsinkRows rows = all();
    rows.count = picks.size();
    rows.picks = picks.data();
    return rows;
  }

  Arena arena;

 private:
  void truncate(size_t size) {
    const size_t cells = (size_ - size) * width();
    std::fill_n(values_.data() + size * width(), cells, 0);
    std::fill_n(nulls_.data() + size * width(), cells, 1);
    size_ = size;
  }

  std::vector<uint32_t> types_;
  std::vector<Datum> values_;
  std::vector<uint8_t> nulls_;
  size_t size_ = 0;
};

}  // namespace pgsink
