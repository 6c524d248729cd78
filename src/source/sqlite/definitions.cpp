#include "source/sqlite/definitions.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/quote.h"
#include "source/sqlite/sql_tokens.h"
#include "source/sqlite/statement.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

// Nothing that is made of these can name a column or call a function.
bool is_literal_or_operator(const SqlToken& token) {
  if (token.kind != SqlToken::Kind::Word) return token.kind != SqlToken::Kind::QuotedName;
  return ascii::is_digit(token.text[0]) ||
         ascii::is_one_of(token.text, {"null", "true", "false", "x"});
}

// SQLite takes DEFAULT word and DEFAULT "word" for a string.
bool is_name_for_string(const SqlToken& token) {
  if (token.kind != SqlToken::Kind::Word) return token.kind == SqlToken::Kind::QuotedName;
  return !ascii::is_digit(token.text[0]) &&
         !ascii::is_one_of(token.text, {"null", "true", "false", "current_time", "current_date",
                                        "current_timestamp"});
}

ColumnDefault read_default(Snapshot& snapshot, std::string expression) {
  ColumnDefault found{std::move(expression)};
  const std::vector<SqlToken> tokens = sql_tokens(found.expression);
  if (tokens.size() == 1 && is_name_for_string(tokens[0])) {
    found.constant = RawValue::of_text({});
    found.bytes = tokens[0].unquoted();
  } else if (!tokens.empty() && std::ranges::all_of(tokens, is_literal_or_operator)) {
    Statement value(snapshot, "SELECT " + found.expression);
    value.step();
    found.constant = value.column(0);
    found.bytes = std::exchange(found.constant->bytes, {});
  }
  return found;
}

bool is_binary(std::string_view collation) { return ascii::is_one_of(collation, {"", "binary"}); }

std::vector<ColumnDefinition> read_columns(Snapshot& snapshot, const std::string& table) {
  std::vector<ColumnDefinition> columns;
  Statement list(snapshot,
                 "SELECT name, \"notnull\", hidden, dflt_value FROM pragma_table_xinfo(?1)");
  list.bind(1, RawValue::of_text(table));
  while (list.step()) {
    if (list.column(2).integer == kHiddenColumn) continue;
    ColumnDefinition column{list.text(0), list.column(1).integer != 0, list.column(2).integer != 0,
                            read_default(snapshot, list.text(3))};
    const char* collation = nullptr;
    sqlite3_table_column_metadata(snapshot.handle(), "main", table.c_str(), column.name.c_str(),
                                  nullptr, &collation, nullptr, nullptr, nullptr);
    if (collation != nullptr && !is_binary(collation)) column.collation = collation;
    columns.push_back(std::move(column));
  }
  return columns;
}

std::string sql_of(Snapshot& snapshot, std::string_view type, const std::string& name) {
  Statement entry(snapshot, "SELECT sql FROM sqlite_schema WHERE type = ?1 AND name = ?2");
  entry.bind(1, RawValue::of_text(type)).bind(2, RawValue::of_text(name));
  return entry.step() ? entry.text(0) : "";
}

// In the order of their declarations, which the pragma numbers backwards.
std::vector<ForeignKeyDefinition> read_foreign_keys(Snapshot& snapshot, const std::string& table) {
  std::vector<ForeignKeyDefinition> keys;
  Statement list(snapshot,
                 "SELECT seq, \"table\", \"from\", \"to\", on_update, on_delete"
                 " FROM pragma_foreign_key_list(?1) ORDER BY id DESC, seq");
  list.bind(1, RawValue::of_text(table));
  while (list.step()) {
    if (list.column(0).integer == 0) {
      keys.push_back(
          {.parent = list.text(1), .on_update = list.text(4), .on_delete = list.text(5)});
    }
    keys.back().columns.push_back(list.text(2));
    if (list.column(3).storage != Storage::Null) keys.back().parent_columns.push_back(list.text(3));
  }
  return keys;
}

// From the first token through the parenthesis that closes the first one after it.
std::string text_through_parentheses(std::span<const SqlToken> tokens) {
  int depth = 0;
  const auto last = std::find_if(tokens.begin(), tokens.end() - 1, [&](const SqlToken& token) {
    depth += token.is("(") ? 1 : 0;
    return token.is(")") && --depth == 0;
  });
  return {tokens[0].text.data(), last->text.data() + last->text.size()};
}

// No pragma tells of CHECK, ON CONFLICT or DEFERRABLE. All of these words are reserved.
void find_keywords(TableDefinition& table) {
  const std::vector<SqlToken> tokens = sql_tokens(table.sql);
  const auto has_at = [&](size_t start, std::initializer_list<std::string_view> words) {
    return start + words.size() <= tokens.size() &&
           std::ranges::all_of(words,
                               [&](std::string_view word) { return tokens[start++].is(word); });
  };
  size_t references = 0;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (has_at(i, {"check"})) {
      table.checks.push_back(text_through_parentheses(std::span(tokens).subspan(i)));
    }
    if (has_at(i, {"on", "conflict"}) && !has_at(i + 2, {"abort"}))
      table.has_conflict_clause = true;
    if (has_at(i, {"references"})) ++references;
    if (has_at(i, {"deferrable", "initially", "deferred"}) && !tokens[i - 1].is("not") &&
        references > 0 && references <= table.foreign_keys.size()) {
      table.foreign_keys[references - 1].deferred = true;
    }
  }
}

int64_t integer_of(Statement&& query) { return query.step() ? query.column(0).integer : 0; }

int64_t highest_id(Snapshot& snapshot, const SourceTable& table) {
  const int64_t present =
      integer_of({snapshot, fmt::format("SELECT max({}) FROM main.{}", quote_name(table.rowid_name),
                                        quote_name(table.name))});
  if (!table.autoincrement) return present;
  Statement used(snapshot, "SELECT max(CAST(seq AS INTEGER)) FROM sqlite_sequence WHERE name = ?1");
  used.bind(1, RawValue::of_text(table.name));
  return std::max(present, integer_of(std::move(used)));
}

}  // namespace

std::vector<IndexDefinition> read_indexes(Snapshot& snapshot, const std::string& table) {
  std::vector<IndexDefinition> indexes;
  Statement list(snapshot,
                 "SELECT name, \"unique\", partial FROM pragma_index_list(?1) WHERE origin <> 'pk'"
                 " ORDER BY seq DESC");
  list.bind(1, RawValue::of_text(table));
  while (list.step()) {
    IndexDefinition index{list.text(0), sql_of(snapshot, "index", list.text(0)),
                          list.column(1).integer != 0, list.column(2).integer == 0};
    Statement parts(snapshot,
                    "SELECT name, \"desc\", coll, cid FROM pragma_index_xinfo(?1) WHERE \"key\"");
    parts.bind(1, RawValue::of_text(index.name));
    while (parts.step()) {
      index.parts.push_back({parts.text(0), parts.column(1).integer != 0});
      index.has_collation |= !is_binary(parts.column(2).bytes);
      index.is_plain &= parts.column(3).integer >= 0;
    }
    indexes.push_back(std::move(index));
  }
  return indexes;
}

std::string read_content_table(Snapshot& snapshot, const std::string& table) {
  const std::string sql = sql_of(snapshot, "table", table);
  const std::vector<SqlToken> tokens = sql_tokens(sql);
  for (size_t n = 2; n < tokens.size(); ++n) {
    if (tokens[n - 2].is("content") && tokens[n - 1].text == "=") return tokens[n].unquoted();
  }
  return "";
}

TableDefinition read_definition(Snapshot& snapshot, const SourceTable& table) {
  TableDefinition definition{sql_of(snapshot, "table", table.name)};
  definition.rows = integer_of({snapshot, "SELECT count(*) FROM main." + quote_name(table.name)});
  if (table.form == SourceTable::Form::Virtual) return definition;
  definition.columns = read_columns(snapshot, table.name);
  definition.indexes = read_indexes(snapshot, table.name);
  definition.foreign_keys = read_foreign_keys(snapshot, table.name);
  if (table.key_is_rowid) definition.highest_id = highest_id(snapshot, table);
  find_keywords(definition);
  return definition;
}

std::vector<SchemaEntry> read_schema_entries(Snapshot& snapshot) {
  std::vector<SchemaEntry> entries;
  Statement list(snapshot,
                 "SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE sql IS NOT NULL"
                 " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' AND tbl_name NOT IN"
                 " (SELECT name FROM pragma_table_list WHERE type = 'shadow') ORDER BY rowid");
  while (list.step()) entries.push_back({list.text(0), list.text(1), list.text(2), list.text(3)});
  return entries;
}

}  // namespace pgsink
