#include "fdw/aggregation.h"

#include <fmt/core.h>

#include "base/error.h"
#include "fdw/key.h"
#include "values/number.h"

namespace pgsink::scan {
namespace {

constexpr size_t kGroupOverhead = 128;

Datum add_reals(Datum sum, Datum addend) {
  const auto a = std::bit_cast<double>(sum);
  const auto b = std::bit_cast<double>(addend);
  if (std::isinf(a + b) && !std::isinf(a) && !std::isinf(b)) {
    throw Error(sqlstate::kNumericOutOfRange, "value out of range: overflow",
                "Cast the column to numeric.");
  }
  return std::bit_cast<Datum>(a + b);
}

Datum to_numeric(__int128 value, Arena& arena) {
  return *numeric_datum(fmt::format("{}", value), arena);
}

}  // namespace

Aggregation::Aggregation(const ScanRequest& request, std::vector<AggregateOutput> outputs)
    : request_(request),
      outputs_(std::move(outputs)),
      results_(std::vector<uint32_t>(outputs_.size())) {
  for (const AggregateOutput& output : outputs_) {
    has_groups_ |= output.kind == SCAN_GROUP;
  }
}

void Aggregation::start() {
  groups_.clear();
  latest_ = nullptr;
  bytes_ = 0;
  for (AggregateOutput& output : outputs_) {
    if (output.periods) output.periods->clear();
  }
  // Without GROUP BY there is a result even for no rows.
  if (!has_groups_) groups_.try_emplace("", outputs_.size());
}

void Aggregation::add(RowView row) {
  State* state = (has_groups_ ? group_of(row) : groups_.begin()->second).data();
  for (const AggregateOutput& output : outputs_) {
    if (output.kind == SCAN_COUNT_ROWS) {
      ++state->count;
    } else if (output.kind != SCAN_GROUP && !row.is_null(output.column)) {
      update(*state, output, row.values[output.column]);
    }
    ++state;
  }
}

Aggregation::Group& Aggregation::group_of(RowView row) {
  key_.clear();
  for (AggregateOutput& output : outputs_) {
    if (output.kind == SCAN_GROUP) append_to_key(row, output);
  }
  if (latest_ != nullptr && latest_->first == key_) return latest_->second;
  const auto [entry, is_new] = groups_.try_emplace(key_, outputs_.size());
  if (is_new) {
    bytes_ += kGroupOverhead + 2 * key_.size() + outputs_.size() * (sizeof(State) + sizeof(Datum));
  }
  latest_ = &*entry;
  return entry->second;
}

// A byte for NULL, then the Datum or, for a string, the varlena that it points to.
void Aggregation::append_to_key(RowView row, AggregateOutput& output) {
  const size_t column = output.column;
  key_ += static_cast<char>(row.is_null(column));
  if (row.is_null(column)) return;
  Datum value = row.values[column];
  if (output.periods) value = output.periods->value_at(static_cast<int64_t>(value));
  if (is_string(request_.columns[column].type)) {
    key_.append(datum_pointer(value), kVarlenaHeader + varlena_payload(value).size());
  } else {
    key_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

// Of equal values PostgreSQL keeps the later, which shows in the sign of a zero.
void Aggregation::update(State& state, const AggregateOutput& output, Datum value) const {
  const Type type = request_.columns[output.column].type;
  const bool is_first = state.count++ == 0;
  if (output.kind == SCAN_MIN || output.kind == SCAN_MAX) {
    const auto order = key_of(value, type).number <=> key_of(state.value, type).number;
    if (is_first || (output.kind == SCAN_MIN ? std::is_lteq(order) : std::is_gteq(order))) {
      state.value = value;
    }
  } else if (output.kind != SCAN_COUNT && type == Type::Float8) {
    state.value = is_first && output.kind == SCAN_SUM ? value : add_reals(state.value, value);
  } else if (output.kind != SCAN_COUNT) {
    state.sum += static_cast<int64_t>(value);
  }
}

const Rows& Aggregation::finish() {
  results_.clear();
  for (const auto& [key, group] : groups_) write_group(key, group);
  groups_.clear();
  bytes_ = 0;
  return results_;
}

void Aggregation::write_group(std::string_view key, const Group& group) {
  const size_t row = results_.add();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const AggregateOutput& output = outputs_[i];
    if (output.kind == SCAN_GROUP) {
      if (const auto value = take_from_key(key, output.column)) results_.set(row, i, *value);
    } else if (group[i].count > 0 || output.kind == SCAN_COUNT || output.kind == SCAN_COUNT_ROWS) {
      results_.set(row, i, result_of(group[i], output));
    }
  }
}

std::optional<Datum> Aggregation::take_from_key(std::string_view& key, size_t column) {
  const bool is_null = key.front() != 0;
  key.remove_prefix(1);
  if (is_null) return std::nullopt;
  if (is_string(request_.columns[column].type)) {
    const std::string_view bytes = varlena_payload(pointer_datum(key.data()));
    key.remove_prefix(kVarlenaHeader + bytes.size());
    return varlena_datum(bytes, results_.arena);
  }
  Datum value = 0;
  key.remove_prefix(key.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

Datum Aggregation::result_of(const State& state, const AggregateOutput& output) {
  if (output.kind == SCAN_COUNT || output.kind == SCAN_COUNT_ROWS) {
    return static_cast<Datum>(state.count);
  }
  if (output.kind == SCAN_MIN || output.kind == SCAN_MAX) return state.value;
  const Type type = request_.columns[output.column].type;
  if (output.kind == SCAN_SUM) {
    if (type == Type::Float8) return state.value;
    return type == Type::Int8 ? to_numeric(state.sum, results_.arena)
                              : static_cast<Datum>(state.sum);
  }
  if (type == Type::Float8) {
    return std::bit_cast<Datum>(std::bit_cast<double>(state.value) /
                                static_cast<double>(state.count));
  }
  const Datum parts[] = {to_numeric(state.sum, results_.arena),
                         to_numeric(state.count, results_.arena)};
  return pointer_datum(std::memcpy(results_.arena.allocate(sizeof parts), parts, sizeof parts));
}

}  // namespace pgsink::scan
