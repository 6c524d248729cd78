#include "plan/read_rules.h"

#include <fmt/core.h>

#include <array>

#include "base/error.h"
#include "plan/names.h"
#include "plan/times.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

using Form = YamlNode::Form;
using Op = Filter::Op;

// In the order of Filter::Op.
constexpr std::array<std::string_view, 11> kOperators = {
    "eq", "ne", "lt", "lte", "gt", "gte", "in", "not_in", "like", "is_null", "not_null"};

constexpr std::array<std::string_view, 8> kExtraTypeNames = {
    "text", "bigint", "double precision", "boolean", "timestamptz", "jsonb", "bytea", "numeric"};
constexpr std::array kExtraTypes = {Type::Text,        Type::Int8,  Type::Float8, Type::Bool,
                                    Type::TimestampTz, Type::Jsonb, Type::Bytea,  Type::Numeric};

constexpr std::array<std::string_view, 2> kIndexChoices = {"source", "none"};

std::optional<Age> read_age(const Setting& setting) {
  const auto text = setting.text();
  if (!text) return std::nullopt;
  if (ascii::is_one_of(trim(*text), {"forever"})) return kForever;
  const auto age = parse_age(*text);
  if (!age) setting.fail(fmt::format("\"{}\" is not an age", *text), kAgeHint);
  return age;
}

std::vector<YamlNode> read_operands(const Setting& filter, Op op,
                                    const std::optional<Setting>& value) {
  const std::string_view name = kOperators.at(static_cast<size_t>(op));
  if (op == Op::IsNull || op == Op::NotNull) {
    if (value) value->fail(fmt::format("{} takes no value", name), "Remove it.");
    return {};
  }
  if (!value) {
    filter.fail(fmt::format("{} needs a value", name),
                "To test for NULL, use is_null or not_null.");
    return {};
  }
  const bool takes_list = op == Op::In || op == Op::NotIn;
  if (takes_list && (!value->is(Form::List) || value->node().children.empty())) {
    value->fail(fmt::format("{} needs a list that is not empty", name), "Write it as [a, b].");
    return {};
  }
  if (!takes_list && value->is(Form::List)) {
    value->fail(fmt::format("{} takes one value, not a list", name), "Use in or not_in.");
    return {};
  }
  std::vector<YamlNode> operands;
  for (const Setting& item : value->items()) {
    if (item.text()) operands.push_back(item.node());
  }
  return operands;
}

void read_filter(const Setting& filter, std::vector<FilterRule>& filters) {
  constexpr std::string_view kShape = "Write {column: status, op: eq, value: failed}.";
  if (!filter.is(Form::Map)) return filter.fail("is not a filter", kShape);
  std::optional<Setting> column;
  std::optional<Setting> op;
  std::optional<Setting> value;
  filter.fields({{"column", [&](const Setting& s) { column = s; }},
                 {"op", [&](const Setting& s) { op = s; }},
                 {"value", [&](const Setting& s) { value = s; }}},
                Severity::Warning);
  if (!column) filter.fail("has no column", kShape);
  if (!op) return filter.fail("has no op", kShape);
  const auto index = op->choice("operator", kOperators);
  if (!index) return;
  auto operands = read_operands(filter, static_cast<Op>(*index), value);
  if (const auto name = column ? read_name(*column) : std::nullopt) {
    filters.push_back({*name, static_cast<Op>(*index), std::move(operands)});
  }
}

std::optional<Type> read_extra_type(const Setting& setting) {
  if (setting.is(Form::Scalar) && trim(setting.node().text).empty()) return std::nullopt;
  const auto index = setting.choice("type", kExtraTypeNames);
  if (!index) return std::nullopt;
  return kExtraTypes.at(*index);
}

// A bare True or 1.0 is a YAML value first, and text only then: "true", "1".
std::string canonical_text(const YamlNode& scalar) {
  const YamlNode::Typed typed = scalar.typed();
  if (const auto* flag = std::get_if<bool>(&typed)) return fmt::format("{}", *flag);
  if (const auto* integer = std::get_if<int64_t>(&typed)) return fmt::format("{}", *integer);
  if (const auto* real = std::get_if<double>(&typed)) return fmt::format("{}", *real);
  return scalar.text;
}

void read_extra_field(const Setting& field, std::vector<ExtraField>& extras) {
  ExtraField extra{field.node().key, field.place()};
  field.require_identifier(extra.name, name_problem(extra.name));
  std::optional<Setting> value = field;
  std::optional<Type> type;
  if (field.is(Form::Map)) {
    value.reset();
    field.fields({{"value", [&](const Setting& s) { value = s; }},
                  {"type", [&](const Setting& s) { type = read_extra_type(s); }}},
                 Severity::Warning);
    if (!value) return field.fail("has no value", "Write {value: 3, type: bigint}.");
  }
  if (!value->is(Form::Null) && !value->text()) return;
  const YamlNode& scalar = value->node();
  extra.type = type.value_or(trim(scalar.text) == "${now}" ? Type::TimestampTz : Type::Text);
  try {
    extra.pieces =
        parse_placeholders(extra.type == Type::Numeric ? scalar.text : canonical_text(scalar));
  } catch (const Error& error) {
    return value->fail(error.message, error.hint);
  }
  extras.push_back(std::move(extra));
}

}  // namespace

std::optional<Named> read_name(const Setting& setting) {
  auto name = setting.text();
  if (!name) return std::nullopt;
  return Named{std::move(*name), setting.place()};
}

std::vector<Named> read_names(const Setting& setting) {
  if (setting.is(Form::Scalar) && setting.node().text.find_first_of(", ") != std::string::npos) {
    setting.fail("needs a list", "Write it as [a, b].");
    return {};
  }
  std::vector<Named> names;
  for (const Setting& item : setting.items()) {
    if (auto name = read_name(item)) names.push_back(std::move(*name));
  }
  return names;
}

std::vector<Setting::Field> rule_fields(Rules& rules) {
  return {
      {"enabled", [&](const Setting& s) { rules.enabled = s.flag(); }},
      {"deletes",
       [&](const Setting& s) {
         if (const auto index = s.choice("policy", kDeletesNames)) {
           rules.deletes = static_cast<Deletes>(*index);
         }
       }},
      {"indexes",
       [&](const Setting& s) {
         if (const auto index = s.choice("choice", kIndexChoices))
           rules.copies_indexes = index == 0;
       }},
      {"retain", [&](const Setting& s) { rules.retain = read_age(s); }},
      {"exclude_columns", [&](const Setting& s) { rules.exclude_columns = read_names(s); }},
      {"filters",
       [&](const Setting& s) {
         for (const Setting& item : s.items()) read_filter(item, rules.filters);
       }},
      {"extra_fields",
       [&](const Setting& s) {
         for (const Setting& entry : s.entries()) read_extra_field(entry, rules.extra_fields);
       }},
  };
}

}  // namespace pgsink
