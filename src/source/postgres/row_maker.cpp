#include "source/postgres/row_maker.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/hash.h"
#include "plan/plan_lookup.h"
#include "rows/extra_field.h"
#include "source/postgres/text_repair.h"
#include "values/text.h"

namespace pgsink::postgres {
namespace {

using Origin = ColumnPlan::Origin;

bool is_among(Type form, std::initializer_list<Type> forms) {
  return std::ranges::find(forms, form) != forms.end();
}

// Their binary form is the stored one, but for byte order.
bool is_sent_as_stored(Type form) {
  return is_among(form, {Type::Bool, Type::Int2, Type::Int4, Type::Int8, Type::Float4, Type::Float8,
                         Type::Bytea, Type::Date, Type::Timestamp, Type::TimestampTz, Type::Uuid});
}

Datum from_binary(const ColumnType& type, std::string_view bytes, Arena& arena) {
  const PgsinkType& layout = type.description();
  if (layout.length == -1) return varlena_datum(bytes, arena);
  if (bytes.size() != static_cast<size_t>(layout.length))
    throw malformed("a value of a wrong size");
  if (!layout.by_value) return type.copy(pointer_datum(bytes.data()), arena);
  WireReader in(bytes);
  if (layout.length == sizeof(int64_t)) return in.read<uint64_t>();
  if (layout.length == sizeof(int32_t)) return static_cast<Datum>(int64_t{in.read<int32_t>()});
  if (layout.length == sizeof(int16_t)) return static_cast<Datum>(int64_t{in.read<int16_t>()});
  return in.read<uint8_t>() != 0 ? 1 : 0;
}

// Returns nothing where convert() could differ from the type's input function: it takes BC for a
// time zone, and makes a JSON string of what it cannot parse.
std::optional<Datum> convert_if_exact(std::string_view text, Type form, Arena& arena) {
  constexpr uint32_t kJsonbScalar = 0x10000000;
  if (text.ends_with("BC")) return std::nullopt;
  const Converted value = convert(RawValue::of_text(text), form, arena);
  if (value.outcome != Outcome::Clean || value.is_null) return std::nullopt;
  if (form != Type::Jsonb) return value.datum;
  std::string_view container = varlena_payload(value.datum);
  if ((take_bytes<uint32_t>(container) & kJsonbScalar) != 0) return std::nullopt;
  return value.datum;
}

}  // namespace

RowMaker::RowMaker(const CapturedTable& captured, const TargetTable& table,
                   const Settings& settings)
    : captured_(captured),
      table_(table),
      shape_{.plan = &table.plan(), .now = current_instant()},
      takes_binary_(captured.reads.size()) {
  const std::vector<ColumnPlan>& columns = table.plan().columns;
  for (size_t i = 0; i < columns.size(); ++i) shape_.forms.push_back(table.type(i).form());
  std::string rendered;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Origin origin = columns[i].origin;
    if (origin == Origin::Source) {
      plan_source_column(i);
    } else if (origin == Origin::Rowid) {
      rowid_ = i;
    } else if (uses(columns[i], TemplatePart::Form::Row)) {
      templated_.push_back(i);
    } else if (origin != Origin::DeletedAt) {
      const RawValue value = origin == Origin::Instance ? RawValue::of_text(settings.instance)
                                                        : extra_value(shape_, i, {}, rendered);
      constants_.emplace_back(i, own_value(i, value, constants_arena_));
    }
  }
}

void RowMaker::plan_source_column(size_t column) {
  const size_t cell = captured_.cell_of(table_.plan().columns[column].source_name);
  const auto& [attribute, needs_text] = captured_.reads[cell];
  const ColumnType& type = table_.type(column);
  const Type form = type.form();
  const bool same = type.oid() == attribute.scalar &&
                    type.description().typmod == attribute.scalar_typmod &&
                    type.oid() == type.description().base_oid;
  takes_binary_[cell] = same && !needs_text && is_sent_as_stored(form);

  Conversion conversion = Conversion::Input;
  if (form == Type::Text && (!type.needs_adapting() || (same && store().session().utf8))) {
    conversion = Conversion::Verbatim;
  } else if (same && is_among(form, {Type::Bool, Type::Int2, Type::Int4, Type::Int8, Type::Numeric,
                                     Type::Date, Type::Timestamp, Type::TimestampTz, Type::Uuid,
                                     Type::Jsonb})) {
    conversion = Conversion::Converted;
  }
  (is_key(table_.plan(), column) ? keys_ : others_).push_back({column, cell, conversion});
}

size_t RowMaker::add_constants(Rows& rows) const {
  const size_t row = rows.add();
  for (const auto& [column, value] : constants_) rows.set(row, column, value.datum, value.is_null);
  return row;
}

size_t RowMaker::add_key(const Cells& cells, int64_t rowid, Rows& rows) const {
  const size_t row = add_constants(rows);
  if (rowid_) rows.set(row, *rowid_, static_cast<Datum>(rowid));
  for (const MappedColumn& key : keys_) set(key, cells, rows);
  return row;
}

size_t RowMaker::add(const Cells& cells, int64_t rowid, Rows& rows) const {
  const size_t row = add_key(cells, rowid, rows);
  for (const MappedColumn& other : others_) set(other, cells, rows);
  if (!templated_.empty()) set_templated(cells, rows);
  return row;
}

void RowMaker::mark(Batch& batch, size_t row, Presence presence) const {
  batch.facts[row].presence = presence;
  if (const auto column = table_.deleted_at()) batch.rows.set(row, *column, now());
}

void RowMaker::set(const MappedColumn& mapped, const Cells& cells, Rows& rows) const {
  const Cell& cell = cells[mapped.cell];
  const ColumnType& type = table_.type(mapped.column);
  if (cell.form == Cell::Form::Text) {
    const std::string_view text = valid_text(captured_, mapped.cell, cell.bytes, rows.arena);
    rows.set(rows.size() - 1, mapped.column, from_text(mapped, text, rows.arena));
  } else if (cell.form == Cell::Form::Binary) {
    rows.set(rows.size() - 1, mapped.column, from_binary(type, cell.bytes, rows.arena));
  } else if (cell.form == Cell::Form::Null && type.oid() != type.description().base_oid) {
    type.adapt(0, true, rows.arena);  // a domain may forbid it
  }
}

Datum RowMaker::from_text(const MappedColumn& mapped, std::string_view text, Arena& arena) const {
  const ColumnType& type = table_.type(mapped.column);
  if (mapped.conversion == Conversion::Verbatim && is_clean_text(text))
    return varlena_datum(text, arena);
  if (mapped.conversion == Conversion::Converted) {
    if (const auto value = convert_if_exact(text, type.form(), arena)) return *value;
  }
  Datum value = varlena_datum(text, arena);
  value = store().adapt(type.description(), true, value, false);
  return type.copy(value, arena);
}

Converted RowMaker::own_value(size_t column, const RawValue& value, Arena& arena) const {
  const ColumnType& type = table_.type(column);
  Converted converted = convert(value, type.form(), arena);
  if (converted.outcome != Outcome::Clean) {
    throw Error(sqlstate::kDataException,
                fmt::format("extra field {}: {} {}", table_.plan().columns[column].name,
                            describe(value), converted.problem),
                "Give the field another type in the config, or correct the source's row.");
  }
  if (type.needs_adapting())
    converted.datum = type.adapt(converted.datum, converted.is_null, arena);
  return converted;
}

void RowMaker::set_templated(const Cells& cells, Rows& rows) const {
  std::vector<RawValue> values(rows.width());
  for (const std::vector<MappedColumn>* group : {&keys_, &others_}) {
    for (const MappedColumn& mapped : *group) {
      const Cell& cell = cells[mapped.cell];
      if (cell.form != Cell::Form::Text) continue;
      values[mapped.column] =
          RawValue::of_text(valid_text(captured_, mapped.cell, cell.bytes, rows.arena));
    }
  }
  std::string rendered;
  for (const size_t column : templated_) {
    const Converted value =
        own_value(column, extra_value(shape_, column, values, rendered), rows.arena);
    rows.set(rows.size() - 1, column, value.datum, value.is_null);
  }
}

uint64_t content_hash(const CapturedTable& captured, const Cells& cells) {
  uint64_t hash = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].form == Cell::Form::Null) continue;
    hash = static_cast<uint64_t>(
        rowid_of(hash, hash_bytes(captured.reads[i].attribute.lasting_name())));
    hash = static_cast<uint64_t>(rowid_of(hash, hash_bytes(cells[i].bytes)));
  }
  return hash;
}

int64_t rowid_of(uint64_t content, uint64_t copy) {
  const uint64_t both[] = {content, copy};
  return static_cast<int64_t>(hash_bytes({reinterpret_cast<const char*>(both), sizeof both}));
}

}  // namespace pgsink::postgres
