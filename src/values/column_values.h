#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "values/time_evidence.h"
#include "values/type.h"

// How a column's values choose its type (docs/types.md).
namespace pgsink {

// The type that a value would need which does not convert cleanly to `type`, if any would help.
std::optional<Type> type_needed_by(const RawValue& value, Type type, TimeFormat format = {});

// The type that a column of type `present` takes when the source declares it anew as `declared`.
// It holds the values of both.
Type type_for_both(Type present, Type declared);

// The types to which values may still turn a column. Numbers turn into text only if the
// declaration `is_vague`. A column that `has_words` among numbers keeps a numeric type, and its
// words are refused.
std::vector<Type> wider_types(Type type, bool is_vague, bool has_words);

// What some or all of a column's values have shown.
class ColumnValues {
 public:
  explicit ColumnValues(Type type) : type_(type) {}

  void add(const RawValue& value);

  // The type so far, or one of `allowed`. `format` is how its numbers would be read as times.
  Type fitting_type(const std::vector<Type>& allowed, TimeFormat format) const;

  Type type() const { return type_; }
  const TimeEvidence& numbers() const { return numbers_; }
  bool has_null() const { return has_null_; }
  bool has_values() const { return values_ > 0; }
  bool has_words() const { return words_ + written_times_ > 0; }

 private:
  void add_time(const RawValue& value);
  void add_number(const RawValue& value);
  Type needed_type(TimeFormat format) const;

  Type type_;
  TimeEvidence numbers_;
  bool has_null_ = false;
  int64_t values_ = 0;
  int64_t words_ = 0;          // among numbers or booleans
  int64_t written_times_ = 0;  // likewise
  std::optional<Type> needed_;
  std::bitset<kTimeUnitNames.size()> has_clock_in_unit_;
};

}  // namespace pgsink
