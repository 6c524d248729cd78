#include "values/column_values.h"

#include <algorithm>

#include "values/convert.h"
#include "values/time.h"

namespace pgsink {
namespace {

bool is_number(Type type) {
  return type == Type::Int8 || type == Type::Float8 || type == Type::Numeric;
}

bool refuses(Type type, const RawValue& value) {
  Arena arena;
  return convert(value, type, arena).outcome == Outcome::Refused;
}

// A BLOB of digits is no number.
std::optional<RawValue> plain_number(const RawValue& value) {
  return value.storage == Storage::Blob ? std::nullopt : number_in(value);
}

}  // namespace

std::optional<Type> type_needed_by(const RawValue& value, Type type, TimeFormat format) {
  if (type == Type::Date && instant_of(value, format)) return Type::TimestampTz;
  if (type == Type::Uuid) return Type::Text;
  if (type != Type::Bool && !is_number(type)) return std::nullopt;
  if (plain_number(value)) {
    return type == Type::Bool && !refuses(Type::Int8, value) ? Type::Int8 : Type::Numeric;
  }
  if (type == Type::Bool) return std::nullopt;
  return value.storage == Storage::Text && instant_of(value) ? Type::TimestampTz : Type::Text;
}

Type type_for_both(Type present, Type declared) {
  if (present == declared || present == Type::Text || present == Type::Bytea) return present;
  if (is_time(present) && is_time(declared)) return Type::TimestampTz;
  // The numbers that take the place of written times are times too.
  if (is_time(present) && is_number(declared)) return present;
  if (is_number(present) && is_time(declared)) return Type::TimestampTz;
  if (present == Type::Bool && is_number(declared)) return declared;
  if (!is_number(present) || !(is_number(declared) || declared == Type::Bool)) return Type::Text;
  return declared == Type::Bool || declared == Type::Int8 ? present : Type::Numeric;
}

std::vector<Type> wider_types(Type type, bool is_vague, bool has_words) {
  if (type == Type::Date) return {Type::TimestampTz};
  if (type == Type::Uuid) return {Type::Text};
  if (type == Type::Bool && !has_words) return {Type::Int8, Type::Numeric};
  std::vector<Type> types;
  if (!is_number(type)) return types;
  if (type != Type::Numeric) types.push_back(Type::Numeric);
  if (!has_words) types.push_back(Type::TimestampTz);
  if (!has_words && is_vague) types.push_back(Type::Text);
  return types;
}

void ColumnValues::add(const RawValue& value) {
  has_null_ |= value.storage == Storage::Null;
  if (value.storage == Storage::Null || (value.storage == Storage::Text && value.bytes.empty())) {
    return;
  }
  ++values_;
  if (is_time(type_)) {
    add_time(value);
  } else if (type_ == Type::Bool || is_number(type_)) {
    add_number(value);
  } else if (type_ == Type::Uuid && refuses(type_, value)) {
    needed_ = Type::Text;
  }
}

// Whether a number has a time of day depends on the unit, which is known only at the end.
void ColumnValues::add_time(const RawValue& value) {
  const auto number = number_in(value);
  if (number) numbers_.add(*number);
  if (type_ != Type::Date) return;
  if (!number && refuses(type_, value)) needed_ = Type::TimestampTz;
  for (size_t unit = 0; number && unit < has_clock_in_unit_.size(); ++unit) {
    if (has_clock_in_unit_[unit]) continue;
    const TimeFormat format{static_cast<TimeUnit>(unit), TimeFormat::Basis::Inferred};
    has_clock_in_unit_[unit] = instant_of_number(*number, format).value_or(0) % kMicrosPerDay != 0;
  }
}

void ColumnValues::add_number(const RawValue& value) {
  const auto number = plain_number(value);
  if (number) numbers_.add(*number);
  if (!refuses(type_, value)) {
    words_ += !number && type_ == Type::Bool ? 1 : 0;
  } else if (const auto needed = type_needed_by(value, type_); !number) {
    ++(needed == Type::TimestampTz ? written_times_ : words_);
  } else if (needed_ != Type::Numeric) {
    needed_ = needed;
  }
}

Type ColumnValues::needed_type(TimeFormat format) const {
  if (type_ == Type::Bool && words_ > 0) return type_;
  if (has_clock_in_unit_[static_cast<size_t>(format.unit)]) return Type::TimestampTz;
  return needed_.value_or(type_);
}

Type ColumnValues::fitting_type(const std::vector<Type>& allowed, TimeFormat format) const {
  const auto allows = [&](Type type) { return std::ranges::count(allowed, type) > 0; };
  // An application writes numbers for its times, and a default of CURRENT_TIMESTAMP writes text.
  const bool are_times = written_times_ > 0 && words_ == 0 && numbers_.others() == 0;
  if (are_times && allows(Type::TimestampTz)) return Type::TimestampTz;
  if ((words_ + written_times_) * 2 > values_ && allows(Type::Text)) return Type::Text;
  const Type needed = needed_type(format);
  return allows(needed) ? needed : type_;
}

}  // namespace pgsink
