#include "fdw/filter.h"

#include <algorithm>
#include <stdexcept>

#include "values/convert.h"
#include "values/text.h"

namespace pgsink::scan {

Condition::Condition(ScanTest test, std::vector<Key> keys, bool or_null)
    : test_(test), keys_(std::move(keys)), or_null_(or_null) {
  std::sort(keys_.begin(), keys_.end());
  keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  if (scan_test_is_like(test)) pattern_.emplace(keys_.front().bytes);
}

void Condition::apply_to(JsonField field) {
  constexpr size_t kMostHints = 8;
  field_ = std::move(field);
  if (holds_for_null()) return;
  key_hint_.emplace(field_->last_key());
  const bool needs_its_words = test_ == SCAN_EQUAL || test_ == SCAN_LIKE || test_ == SCAN_ILIKE;
  if (!needs_its_words || keys_.size() > kMostHints) return;
  for (const Key& key : keys_) value_hints_.emplace_back(key.bytes);
}

bool Condition::holds_for_field(Datum jsonb) const {
  std::string printed;
  const std::optional<std::string_view> text = field_.value().text_in(jsonb, printed);
  return text ? holds({0, *text}) : holds_for_null();
}

bool Condition::rules_out_json(std::string_view json) const {
  const std::string_view searched = lower_ && !value_hints_.empty() ? lower_->of(json) : json;
  const auto is_absent = [searched](const JsonHint& hint) { return hint.rules_out(searched); };
  return (!value_hints_.empty() && std::ranges::all_of(value_hints_, is_absent)) ||
         (key_hint_ && key_hint_->rules_out(json));
}

bool Condition::holds(const Key& key) const {
  switch (test_) {
    case SCAN_EQUAL:
      return keys_.size() == 1 ? key == keys_[0]
                               : std::binary_search(keys_.begin(), keys_.end(), key);
    case SCAN_NOT_EQUAL:
      return !std::binary_search(keys_.begin(), keys_.end(), key);
    case SCAN_LESS:
      return key < keys_[0];
    case SCAN_LESS_EQUAL:
      return key <= keys_[0];
    case SCAN_GREATER:
      return key > keys_[0];
    case SCAN_GREATER_EQUAL:
      return key >= keys_[0];
    case SCAN_LIKE:
      return pattern_->matches(key.bytes);
    case SCAN_NOT_LIKE:
      return !pattern_->matches(key.bytes);
    case SCAN_ILIKE:
      return pattern_->matches(lower_->of(key.bytes));
    case SCAN_NOT_ILIKE:
      return !pattern_->matches(lower_->of(key.bytes));
    case SCAN_IS_NULL:
    case SCAN_NOT_NULL:
      break;
  }
  return test_ == SCAN_NOT_NULL;
}

// A repair replaces only bytes that no valid text matches, but may change how many characters
// there are and how they sort.
bool Condition::ignores_repairs() const {
  if (scan_test_orders(test_)) return false;
  return std::ranges::none_of(keys_, [this](const Key& key) {
    return key.bytes.find(kReplacement) != std::string_view::npos ||
           (pattern_ && key.bytes.find('_') != std::string_view::npos);
  });
}

bool ColumnFilter::keeps(const RawValue& value) const {
  const auto all_hold = [this](const Key& key) {
    return std::all_of(conditions.begin(), conditions.end(),
                       [&key](const Condition& condition) { return condition.holds(key); });
  };
  if (type == Type::Text && value.storage == Storage::Text &&
      (ignores_repairs || is_clean_text(value.bytes))) {
    return all_hold({0, value.bytes});
  }
  const auto rules_out = [&value](const Condition& c) { return c.rules_out_json(value.bytes); };
  if (type == Type::Jsonb && value.storage == Storage::Text &&
      std::ranges::any_of(conditions, rules_out)) {
    return false;
  }
  thread_local Arena arena;
  arena.reset();
  const Converted converted = convert(value, type, arena, time_format);
  if (converted.outcome == Outcome::Refused && !refused_is_null) {
    // Only its size refuses a text, and the scan may not read it again to raise the error.
    if (type == Type::Jsonb && value.storage == Storage::Text) throw std::length_error("");
    return true;
  }
  if (converted.is_null) return keeps_null();
  if (type != Type::Jsonb) return all_hold(key_of(converted.datum, type));
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    return condition.holds_for_field(converted.datum);
  });
}

bool ColumnFilter::keeps_null() const {
  return std::all_of(conditions.begin(), conditions.end(),
                     [](const Condition& condition) { return condition.holds_for_null(); });
}

const Condition* ColumnFilter::find(ScanTest test) const {
  for (const Condition& condition : conditions) {
    if (condition.test() == test) return &condition;
  }
  return nullptr;
}

NumberBounds ColumnFilter::bounds() const {
  NumberBounds bounds;
  for (const Condition& condition : conditions) {
    if (condition.keys().empty()) continue;
    const ScanTest test = condition.test();
    if (test == SCAN_EQUAL || test == SCAN_GREATER || test == SCAN_GREATER_EQUAL) {
      bounds.low = std::max(bounds.low, condition.keys().front().number);
    }
    if (test == SCAN_EQUAL || test == SCAN_LESS || test == SCAN_LESS_EQUAL) {
      bounds.high = std::min(bounds.high, condition.keys().back().number);
    }
  }
  return bounds;
}

void add_condition(Filters& filters, const ScanRequest& request, size_t column,
                   Condition condition) {
  auto filter = std::find_if(filters.begin(), filters.end(), [column](const ColumnFilter& other) {
    return other.column == column;
  });
  if (filter == filters.end()) {
    // A pattern is what long values are tested with, and a row that fails earlier spares reading
    // one.
    const auto place = condition.pattern() || request.columns[column].type == Type::Jsonb
                           ? filters.end()
                           : filters.begin();
    filter = filters.insert(place, {column, request.columns[column].type, request.refused_is_null,
                                    request.columns[column].time_format});
  }
  filter->ignores_repairs &= condition.ignores_repairs();
  filter->conditions.push_back(std::move(condition));
}

}  // namespace pgsink::scan
