#pragma once

#include <optional>
#include <vector>

#include "fdw/json_field.h"
#include "fdw/key.h"
#include "fdw/like.h"
#include "fdw/lower_case.h"
#include "fdw/operations.h"
#include "fdw/request.h"
#include "values/raw_value.h"

namespace pgsink::scan {

// One test of a converted value. It does not own the bytes of its keys.
class Condition {
 public:
  // Only the two equality tests take other than one key. `or_null` lets NULL pass as well.
  Condition(ScanTest test, std::vector<Key> keys, bool or_null = false);

  // ILIKE needs this.
  void ignore_case(LowerCase lower) { lower_ = std::move(lower); }
  // Makes it a test of that field's text, in a jsonb column.
  void apply_to(JsonField field);

  bool holds(const Key& key) const;
  bool holds_for_field(Datum jsonb) const;
  // Whether the field cannot pass, judged from the stored text without parsing it.
  bool rules_out_json(std::string_view json) const;
  bool holds_for_null() const { return or_null_ || test_ == SCAN_IS_NULL; }

  // Whether text gives the same answer before its repair as after it.
  bool ignores_repairs() const;

  ScanTest test() const { return test_; }
  const std::vector<Key>& keys() const { return keys_; }  // in order
  const std::optional<LikePattern>& pattern() const { return pattern_; }

 private:
  ScanTest test_;
  std::vector<Key> keys_;
  bool or_null_;
  std::optional<LikePattern> pattern_;
  std::optional<LowerCase> lower_;
  std::optional<JsonField> field_;
  std::optional<JsonHint> key_hint_;
  std::vector<JsonHint> value_hints_;  // The field passes only if one of these is found.
};

// The least and greatest Key::number that conditions allow.
struct NumberBounds {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

// All the conditions on one column. They judge what PostgreSQL would be given, not what SQLite
// stores, so they need no recheck.
struct ColumnFilter {
  size_t column = 0;
  Type type = Type::Text;
  bool refused_is_null = false;
  TimeFormat time_format;
  std::vector<Condition> conditions;
  bool ignores_repairs = true;  // all of them

  // A refused value is kept unless it counts as NULL, so that reading its row raises the error.
  bool keeps(const RawValue& value) const;
  bool keeps_null() const;

  const Condition* find(ScanTest test) const;
  NumberBounds bounds() const;
};

// At most one a column, cheapest first.
using Filters = std::vector<ColumnFilter>;

void add_condition(Filters& filters, const ScanRequest& request, size_t column,
                   Condition condition);

}  // namespace pgsink::scan
