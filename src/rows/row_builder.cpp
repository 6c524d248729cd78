#include "rows/row_builder.h"

#include <fmt/core.h>

#include "base/limits.h"
#include "plan/plan_lookup.h"
#include "rows/compress.h"
#include "rows/extra_field.h"
#include "rows/key.h"
#include "rows/plan_outgrown.h"
#include "rows/row_data.h"

namespace pgsink {
namespace {

using Origin = ColumnPlan::Origin;

constexpr size_t kLongestUnparsedJson = 100'000;

}  // namespace

RowBuilder::RowBuilder(const RowShape& shape) : shape_(shape), plan_(*shape.plan) {
  const auto add_constant = [&](size_t column, const RawValue& value) {
    constants_.emplace_back(column, convert(value, shape.forms[column], constants_arena_));
  };
  for (size_t i = 0; i < plan_.columns.size(); ++i) {
    const ColumnPlan& column = plan_.columns[i];
    time_formats_.push_back(column.time_format);
    std::string rendered;
    if (column.origin == Origin::Instance) {
      add_constant(i, RawValue::of_text(shape.instance));
    } else if (column.origin == Origin::DeletedAt) {
      deleted_at_ = i;
    } else if (column.origin == Origin::Extra && uses(column, TemplatePart::Form::Row)) {
      templated_.push_back(i);
    } else if (column.origin == Origin::Extra) {
      add_constant(i, extra_value(shape, i, {}, rendered));
    } else if (!is_key(plan_, i)) {
      sourced_.push_back(i);
    }
  }
}

void RowBuilder::add(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const {
  const size_t row = batch.rows.add();
  set_key(values, facts, batch);
  const bool selected = facts.presence == Presence::Selected;
  if (!selected && deleted_at_) batch.rows.set(row, *deleted_at_, static_cast<Datum>(shape_.now));
  const bool stays_in_archive = facts.presence == Presence::FilteredOut && !facts.known_absent &&
                                plan_.deletes != Deletes::Mirror;
  if (!selected && !stays_in_archive) return;

  const size_t used_before = batch.rows.arena.used();
  set_others(values, facts, batch);
  if (batch.compresses && (facts.known_absent || facts.likely_new)) {
    batch.compressed_columns = &shape_.lz4_columns;
    compress_row(batch.rows, row, shape_.lz4_columns, batch.rows.arena.used() - used_before);
  }
}

[[gnu::always_inline]] inline Outcome RowBuilder::set(size_t row, size_t column,
                                                      const RawValue& value, RowFacts& facts,
                                                      Batch& batch) const {
  if (value.storage == Storage::Null) return Outcome::Clean;
  const Converted converted =
      convert(value, shape_.forms[column], batch.rows.arena, time_formats_[column]);
  batch.rows.set(row, column, converted.datum, converted.is_null);
  if (converted.outcome == Outcome::Clean) return Outcome::Clean;
  // A deleted row's key has no say, since a read of the source would not find it.
  if (facts.presence != Presence::Gone)
    require_plan_fits(plan_, column, shape_.forms[column], value);
  if (converted.outcome > facts.outcome) {
    facts.note(converted.outcome, complaint(column, value, converted.problem), batch.rows.arena);
  }
  return converted.outcome;
}

std::string RowBuilder::complaint(size_t column, const RawValue& value, const char* problem) const {
  return fmt::format("column {}: {} {}", plan_.columns[column].name,
                     shape_.ascii_quarantine ? "the value" : pgsink::describe(value), problem);
}

void RowBuilder::set_key(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const {
  const size_t row = batch.rows.size() - 1;
  const auto refuse = [&](size_t column, std::string_view why) {
    facts.note(Outcome::Refused, fmt::format("key column {} {}", plan_.columns[column].name, why),
               batch.rows.arena);
    facts.key_refused = true;
  };
  for (const size_t column : plan_.key) {
    if (facts.key.size() > limits::kKeyBytes) {
      refuse(column, fmt::format("makes the key longer than {} bytes", limits::kKeyBytes));
    } else if (set(row, column, values[column], facts, batch) != Outcome::Clean) {
      refuse(column, "would need repair");
    } else if (batch.rows[row].is_null(column)) {
      const bool is_stored_null = values[column].storage == Storage::Null;
      if (plan_.may_need_rowid && is_stored_null && facts.presence == Presence::Selected) {
        throw PlanOutgrown(plan_.name);
      }
      refuse(column, "is NULL");
    }
    if (facts.key_refused || !shape_.keys_can_be_plain ||
        !is_plain(values[column], shape_.forms[column])) {
      facts.odd_key = true;
    }
  }
}

void RowBuilder::set_others(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const {
  const size_t row = batch.rows.size() - 1;
  for (const auto& [column, value] : constants_) {
    batch.rows.set(row, column, value.datum, value.is_null);
  }
  const bool leaves_json = batch.leaves_json && !facts.odd_key;
  size_t bytes = 0;
  for (const size_t column : sourced_) {
    bytes += values[column].bytes.size();
    if (bytes > limits::kRowBytes) {
      facts.note(Outcome::Refused, "the row is larger than 768 MB", batch.rows.arena);
      return;
    }
    if (leaves_json && shape_.forms[column] == Type::Jsonb &&
        values[column].storage == Storage::Text &&
        values[column].bytes.size() <= kLongestUnparsedJson) {
      batch.rows.set(row, column, varlena_datum(values[column].bytes, batch.rows.arena));
      batch.unparsed.emplace_back(row, column);
    } else {
      set(row, column, values[column], facts, batch);
    }
  }
  std::string rendered;
  for (const size_t column : templated_) {
    set(row, column, extra_value(shape_, column, values, rendered), facts, batch);
  }
}

bool RowBuilder::parse_json(Batch& batch) const {
  bool clean = true;
  for (const auto& [row, column] : batch.unparsed) {
    RowFacts& facts = batch.facts[row];
    const RawValue text = RawValue::of_text(batch.rows[row].bytes(column));
    if (set(row, column, text, facts, batch) == Outcome::Clean) continue;
    facts.row_data = {};
    clean = false;
  }
  return clean;
}

void RowBuilder::describe(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const {
  const RowData data = row_data(plan_, values, shape_.ascii_quarantine);
  facts.row_data = copy_to_arena(data.object, batch.rows.arena);
  facts.hex_columns = copy_to_arena(data.hex_columns, batch.rows.arena);
}

}  // namespace pgsink
