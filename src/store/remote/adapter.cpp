#include "store/remote/adapter.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "store/remote/wire_type.h"

namespace pgsink::remote {
namespace {

constexpr std::string_view kStringTooLong = "22001";

using Value = std::optional<Datum>;

Oid input_type(const PgsinkType& type, bool from_text) {
  return from_text ? type_oid(Type::Text) : type.base_oid;
}

std::string image_of(const PgsinkType& type, bool from_text, Value value) {
  std::string image;
  if (value) WireType(input_type(type, from_text)).append_field(image, *value, false);
  return image;
}

// Whether the server would give the value back as it is.
bool is_fit(const PgsinkType& type, Value value) {
  if (type.oid != type.base_oid) return false;
  if (!value) return true;
  const Type form = type_for_oid(type.oid);
  if (form != Type::Text && form != Type::JsonText) return false;
  const std::string_view text = varlena_payload(*value);
  const auto limit = static_cast<size_t>(type.typmod) - kVarlenaHeader;
  return (type.typmod < 0 || text.size() <= limit) &&
         (store().session().utf8 ||
          std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; }));
}

}  // namespace

void Adapter::forget() {
  answers_.clear();
  arena_.reset();
}

// A cast would cut a long string short. jsonb_to_record() calls the type's input function instead.
std::string Adapter::statement(const PgsinkType& type, bool from_text) {
  const std::string name = types_.name(type.oid, type.typmod);
  const Type form = type_for_oid(type.base_oid);
  if (!from_text) {
    return fmt::format("SELECT c0, c1::{0}, c1::{0} IS NOT DISTINCT FROM c1 FROM pgsink_rows",
                       name);
  }
  if (form == Type::Jsonb || form == Type::JsonText) {
    return fmt::format("SELECT c0, c1::{}, true FROM pgsink_rows", name);
  }
  return fmt::format(
      "SELECT c0, v, {} FROM pgsink_rows, jsonb_to_record(jsonb_build_object('v', c1)) AS r (v {})",
      form == Type::Text ? "v::text IS NOT DISTINCT FROM c1" : "true", name);
}

void Adapter::ask(const PgsinkType& type, bool from_text, std::span<const Value> values) {
  Rows given({type_oid(Type::Int8), input_type(type, from_text)});
  for (const Value value : values) {
    const size_t row = given.add();
    given.set(row, 0, row);
    given.set(row, 1, value.value_or(0), !value);
  }
  const ColumnType result(type);
  Answers& answers = answers_[{type.oid, type.typmod}];
  Query(statement(type, from_text)).rows(given.all()).run([&](RowView row) {
    answers[image_of(type, from_text, values[row.values[0]])] = {
        row.is_null(1) ? 0 : result.copy(row.values[1], arena_), row.boolean(2)};
  });
}

// A value that the type rejects is left for adapt(), which then raises its error.
void Adapter::ask_halves(const PgsinkType& type, bool from_text, std::span<const Value> values) {
  if (values.size() < 2) return;
  try {
    store().subtransaction([&] { ask(type, from_text, values); });
  } catch (const StoreError& error) {
    if (!error.sqlstate.starts_with("22") && !error.sqlstate.starts_with("23")) throw;
    ask_halves(type, from_text, values.first(values.size() / 2));
    ask_halves(type, from_text, values.subspan(values.size() / 2));
  }
}

void Adapter::expect(const TargetTable& table, const Rows& rows) {
  forget();
  for (size_t column = 0; column < rows.width(); ++column) {
    if (!table.type(column).needs_adapting()) continue;
    const PgsinkType& type = table.type(column).description();
    const bool from_text = type_oid(table.type(column).form()) == type_oid(Type::Text);
    std::unordered_set<Input> seen;
    std::vector<Value> values;
    for (size_t row = 0; row < rows.size(); ++row) {
      const Value value = rows[row].is_null(column) ? Value() : rows[row].values[column];
      if (!is_fit(type, value) && seen.insert(image_of(type, from_text, value)).second) {
        values.push_back(value);
      }
    }
    ask_halves(type, from_text, values);
  }
}

Datum Adapter::adapt(const PgsinkType& type, bool from_text, Datum value, bool is_null) {
  const Value given = is_null ? Value() : value;
  if (is_fit(type, given)) return value;
  const Input input = image_of(type, from_text, given);
  const Answers& answers = answers_[{type.oid, type.typmod}];
  if (!answers.contains(input)) ask(type, from_text, {&given, 1});
  const Answer answer = answers.at(input);
  if (answer.is_whole) return answer.value;
  const std::string name = types_.name(type.base_oid, type.base_typmod);
  throw from_text
      ? StoreError(kStringTooLong, "value too long for type " + name)
      : StoreError(sqlstate::kDataException, "value would be rounded to fit type " + name);
}

}  // namespace pgsink::remote
