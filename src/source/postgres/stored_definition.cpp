#include "source/postgres/stored_definition.h"

#include <algorithm>
#include <sstream>

#include "base/bytes.h"
#include "sink/query.h"
#include "source/postgres/history.h"

namespace pgsink::postgres {
namespace {

// Release 1.0 began with the length of the table's name, which is never zero.
constexpr std::string_view kSecondFormat("\0\0\0\0\2", 5);

// Each of these lists the stored fields once, for a Writer and for a Reader.
template <typename Archive, typename Column>
void column_fields(Archive& archive, Column& column) {
  auto& history = column.history;
  archive(column.name, column.number, column.type, column.typmod, column.declared, column.stand_in,
          column.scalar, column.scalar_typmod, column.type_schema, column.type_name,
          column.definition, column.version, column.published, column.numeric, history.added_by,
          history.altered_by, history.dropped_by, history.changed_family, history.first_name,
          history.earlier_names, history.target_number);
}

template <typename Archive, typename Table>
void table_fields(Archive& archive, Table& table) {
  auto& history = table.history;
  archive(table.name, table.bare_name, table.quoted, table.oid, table.kind, table.last_number,
          table.membership, table.storage, table.partitions, table.descendants, table.key,
          table.columns, table.has_unchecked_text, history.altered_by, history.gone_by,
          history.dropped, history.replaced);
}

struct Writer {
  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  void put(std::integral auto number) { append_bytes(out, number); }
  void put(const std::string& text) { append_sized(out, text); }
  void put(const Attribute& column) { column_fields(*this, column); }
  template <typename Item>
  void put(const std::vector<Item>& items) {
    put(static_cast<uint32_t>(items.size()));
    for (const Item& item : items) put(item);
  }

  std::string out;
};

struct Reader {
  template <typename... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

  template <std::integral Number>
  void get(Number& number) {
    number = take_bytes<Number>(in);
  }
  void get(std::string& text) { text = take_sized(in); }
  void get(Attribute& column) { column_fields(*this, column); }
  template <typename Item>
  void get(std::vector<Item>& items) {
    for (auto left = take_bytes<uint32_t>(in); left > 0; --left) get(items.emplace_back());
  }

  std::string_view in;
};

void read_first_format(Reader& reader, SourceRelation& table) {
  std::string key;
  reader(table.name, table.oid, table.last_number, key, table.membership, table.storage,
         table.partitions);
  while (!reader.in.empty()) {
    Attribute& column = table.columns.emplace_back();
    reader(column.name, column.number, column.type, column.typmod, column.definition,
           column.version);
  }
  std::istringstream numbers(key);
  for (int32_t number = 0; numbers >> number;) {
    if (const Attribute* column = table.column(number)) table.key.push_back(column->name);
  }
}

// The source no longer tells more of such a type, but a built-in one has the same OID in the
// target.
Attribute of_type(uint32_t type, int32_t typmod) {
  Attribute column{.declared = "text", .stand_in = "text"};
  Query("SELECT format_type($1::oid, $2::int) WHERE $1::int8 < 10000")
      .integer(type)
      .integer(typmod)
      .run([&](RowView row) { column.declared = column.stand_in = row.text(0); });
  return column;
}

}  // namespace

std::string store_definition(const SourceRelation& table) {
  Writer writer{std::string(kSecondFormat)};
  table_fields(writer, table);
  return std::move(writer.out);
}

std::optional<SourceRelation> parse_definition(std::string_view stored) {
  if (stored.empty()) return std::nullopt;
  SourceRelation table;
  try {
    const bool is_second_format = stored.starts_with(kSecondFormat);
    Reader reader{stored.substr(is_second_format ? kSecondFormat.size() : 0)};
    is_second_format ? table_fields(reader, table) : read_first_format(reader, table);
  } catch (const Error&) {
    return std::nullopt;
  }
  return table;
}

void complete_definition(SourceRelation& stored, const SourceRelation& now, Lsn seen_by,
                         const std::vector<std::string>& unmatched_exclusions) {
  stored.bare_name = now.bare_name;
  stored.kind = now.kind;
  stored.has_unchecked_text = now.has_unchecked_text;
  for (Attribute& column : stored.columns) {
    const Attribute* present = predecessor(now, stored, column);
    const bool has_same_type =
        present != nullptr && present->type == column.type && present->typmod == column.typmod;
    Attribute whole = has_same_type ? *present : of_type(column.type, column.typmod);
    std::tie(whole.name, whole.number, whole.type, whole.typmod, whole.definition, whole.version) =
        std::tie(column.name, column.number, column.type, column.typmod, column.definition,
                 column.version);
    column = std::move(whole);
  }
  if (!is_same_table(stored, now)) return;
  for (const Attribute& unread : now.columns) {
    if (unread.number > stored.last_number || stored.column(unread.number) != nullptr) continue;
    Attribute& column = stored.columns.emplace_back(unread);
    column.history.altered_by = seen_by;
    if (column.published) column.history.earlier_names = unmatched_exclusions;
  }
  std::ranges::sort(stored.columns, {}, &Attribute::number);
  // The stream may have been behind the definition, by columns that were added.
  for (Attribute& column : stored.columns) column.history.added_by = seen_by;
  if (key_numbers(stored) != key_numbers(now)) return;
  std::ranges::transform(now.key, stored.key.begin(), [&](const std::string& name) {
    return stored.column(now.column(name)->number)->name;
  });
}

}  // namespace pgsink::postgres
