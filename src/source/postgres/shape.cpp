#include "source/postgres/shape.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/join.h"

namespace pgsink::postgres {
namespace {

std::string key_of(const SourceRelation& table) {
  std::vector<int32_t> numbers;
  for (const Attribute& column : table.columns) {
    if (std::ranges::count(table.key, column.name) > 0) numbers.push_back(column.number);
  }
  return join(numbers, " ", [](int32_t number) { return std::to_string(number); });
}

const Attribute* successor(const Shape::Column& before, const SourceRelation& now) {
  const auto found = std::ranges::find(now.columns, before.number, &Attribute::number);
  return found == now.columns.end() ? nullptr : &*found;
}

std::string breakage(const Shape& before, const SourceRelation& now) {
  if (before.name != now.name) return fmt::format("it takes the place of {}", before.name);
  if (before.oid != now.oid) return "it was dropped and made again";
  for (const Shape::Column& old : before.columns) {
    const Attribute* column = successor(old, now);
    if (column == nullptr) return fmt::format("column \"{}\" was dropped", old.name);
    if (column->name != old.name) {
      return fmt::format(R"(column "{}" was renamed to "{}")", old.name, column->name);
    }
    if (column->type != old.type || column->typmod != old.typmod) {
      return fmt::format("column \"{}\" changed its type to {}", old.name, column->declared);
    }
  }
  return before.key != key_of(now) ? "its key has changed" : "";
}

bool old_columns_changed(const Shape& before, const SourceRelation& now) {
  return std::ranges::any_of(before.columns, [&](const Shape::Column& old) {
    const Attribute& column = *successor(old, now);
    // TRUNCATE and VACUUM FULL move the storage too, but leave the columns' versions alone.
    const bool rewritten = before.storage != now.storage && column.version != old.version;
    // Even a new label may have had another name when the stream's rows were written.
    return rewritten || column.definition != old.definition;
  });
}

bool new_columns_hold_values(const Shape& before, const SourceRelation& now) {
  if (now.last_number == before.last_number) return false;
  const auto began_null = [&](const Attribute& column) {
    return column.number > before.last_number && !column.fills_old_rows;
  };
  // A dropped one may have lent its name to another, and partitions keep defaults to themselves.
  return std::ranges::count_if(now.columns, began_null) != now.last_number - before.last_number ||
         before.storage != now.storage || now.is_partitioned();
}

}  // namespace

Shape Shape::of(const CapturedTable& table) {
  const SourceRelation& source = table.source;
  Shape shape{source.name,       source.oid,     source.last_number, key_of(source),
              source.membership, source.storage, source.partitions};
  for (const auto& [column, spelled] : table.reads) {
    shape.columns.push_back({column.name, column.number, column.type, column.typmod,
                             column.definition, column.version});
  }
  return shape;
}

std::string Shape::stored() const {
  std::string out;
  append_sized(out, name);
  append_bytes(out, oid);
  append_bytes(out, last_number);
  for (const auto* text : {&key, &membership, &storage, &partitions}) append_sized(out, *text);
  for (const Column& column : columns) {
    append_sized(out, column.name);
    append_bytes(out, column.number);
    append_bytes(out, column.type);
    append_bytes(out, column.typmod);
    append_sized(out, column.definition);
    append_sized(out, column.version);
  }
  return out;
}

Shape Shape::parse(std::string_view stored) {
  const auto text = [&] { return std::string(take_sized(stored)); };
  Shape shape{
      text(), take_bytes<uint32_t>(stored), take_bytes<int32_t>(stored), text(), text(), text(),
      text()};
  while (!stored.empty()) {
    shape.columns.push_back({text(), take_bytes<int32_t>(stored), take_bytes<uint32_t>(stored),
                             take_bytes<int32_t>(stored), text(), text()});
  }
  return shape;
}

Evolution evolution(const Shape& before, const SourceRelation& now) {
  if (std::string reason = breakage(before, now); !reason.empty()) {
    return {Evolution::Kind::Broken, std::move(reason)};
  }
  const bool unheard = before.membership != now.membership || before.partitions != now.partitions ||
                       old_columns_changed(before, now) || new_columns_hold_values(before, now);
  return {unheard ? Evolution::Kind::Unheard : Evolution::Kind::InStep};
}

bool is_unaltered(const CapturedTable& planned, const SourceRelation& now) {
  return now.last_number == planned.source.last_number &&
         evolution(Shape::of(planned), now).kind == Evolution::Kind::InStep;
}

}  // namespace pgsink::postgres
