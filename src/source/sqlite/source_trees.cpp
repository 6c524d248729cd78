#include "source/sqlite/source_trees.h"

#include <algorithm>

#include "base/hash.h"
#include "rows/key.h"
#include "source/sqlite/statement.h"
#include "values/ascii.h"
#include "values/text.h"

namespace pgsink {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Quotes and spaces are left out, so that a name is found however it is spelled.
std::string bare(const std::string& sql) {
  std::string letters = ascii::lowered(sql);
  std::erase_if(letters, [](char c) { return contains(" \t\r\n\"'`[]", {&c, 1}); });
  return letters;
}

// SQLite's rule for the affinity of a column.
bool is_real(const std::string& declared_type) {
  const std::string type = ascii::lowered(declared_type);
  const auto has = [&](const char* word) { return contains(type, word); };
  return !has("int") && !has("char") && !has("clob") && !has("text") && !has("blob") &&
         (has("real") || has("floa") || has("doub"));
}

std::vector<std::string> key_names(const TablePlan& plan) {
  std::vector<std::string> names;
  for (const size_t column : plan.key) names.push_back(plan.columns[column].source_name);
  return names;
}

}  // namespace

SourceTrees::SourceTrees(Snapshot& snapshot) {
  Statement rows(snapshot,
                 "SELECT name, rootpage, sql FROM sqlite_schema WHERE type IN ('table', 'view')");
  while (rows.step()) {
    entries_[ascii::lowered(rows.text(0))] = {static_cast<PageNumber>(rows.column(1).integer),
                                              rows.text(2)};
  }
}

// A virtual table reads its shadow tables, whose names begin with its own, and whatever its
// definition names. Taking too many for its own only costs a comparison.
std::vector<std::string> SourceTrees::tables_behind(const std::string& name) const {
  std::vector<std::string> names = {name};
  for (size_t next = 0; next < names.size(); ++next) {
    const std::string prefix = names[next] + "_";
    const Entry& entry = entries_.at(names[next]);
    if (entry.root != 0) continue;
    const std::string sql = bare(entry.sql);
    for (const auto& [other, definition] : entries_) {
      if ((other.starts_with(prefix) || contains(sql, bare(other))) &&
          std::ranges::count(names, other) == 0) {
        names.push_back(other);
      }
    }
  }
  return names;
}

TableTrees SourceTrees::of(const SourceTable& table) const {
  const std::string name = ascii::lowered(table.name);
  const Entry& own = entries_.at(name);
  TableTrees found{.has_rows = true, .definition = hash_bytes(own.sql)};
  if (own.root != 0) {
    found.trees.push_back({name, own.root});
    return found;
  }
  // A full-text table keeps a copy of each row, under its rowid, unless it is told not to.
  const std::string sql = bare(own.sql);
  const auto content = entries_.find(name + "_content");
  if (content != entries_.end() && contains(sql, "usingfts") && !contains(sql, "content=")) {
    found.trees.push_back({content->first, content->second.root});
    return found;
  }
  // One without shadow tables may read anything, unless it lists the words of a full-text index.
  const auto shadow = entries_.lower_bound(name + "_");
  if ((shadow == entries_.end() || !shadow->first.starts_with(name + "_")) &&
      !contains(sql, "usingfts")) {
    return {.definition = found.definition};
  }
  std::string definitions;
  for (const std::string& other : tables_behind(name)) {
    const Entry& entry = entries_.at(other);
    definitions += entry.sql;
    if (entry.root != 0) found.trees.push_back({other, entry.root});
  }
  return {std::move(found.trees), false, hash_bytes(definitions)};
}

uint64_t SourceTrees::definitions() const {
  std::string sql;
  for (const auto& [name, entry] : entries_) sql += entry.sql;
  return hash_bytes(sql);
}

bool key_finds_one_row(const TablePlan& plan) {
  const std::vector<std::string> names = key_names(plan);
  return names == std::vector{plan.source.rowid_name} ||
         (plan.source.key_is_searchable &&
          std::ranges::is_permutation(names, plan.source.primary_key));
}

std::vector<KeyField> key_fields(Snapshot& snapshot, const TablePlan& plan) {
  const std::vector<std::string> names = key_names(plan);
  if (names == std::vector{plan.source.rowid_name}) return {};
  // A WITHOUT ROWID table's record begins with its key. Virtual generated columns are in none.
  Statement stored(snapshot,
                   plan.source.without_rowid
                       ? "SELECT name FROM pragma_index_xinfo(?1) ORDER BY seqno"
                       : "SELECT name FROM pragma_table_xinfo(?1) WHERE hidden <> 2",
                   Statement::kKept);
  stored.bind(1, RawValue::of_text(plan.source.name));
  std::vector<std::string> columns;
  while (stored.step()) columns.push_back(stored.text(0));
  std::vector<KeyField> fields;
  for (const std::string& name : names) {
    fields.push_back({static_cast<size_t>(std::ranges::find(columns, name) - columns.begin()),
                      is_real(plan.source.find(name)->declared_type)});
  }
  return fields;
}

void convert_keys_to_utf8(Snapshot& snapshot, std::vector<Locator>& rows) {
  if (snapshot.is_utf8()) return;
  for (Locator& row : rows) {
    std::string key;
    for (const RawValue& part : key_parts(row.key)) {
      if (part.storage != Storage::Text) {
        append_key_part(key, part);
        continue;
      }
      // SQLite reads a literal BLOB, but not a bound one, in the encoding of the file.
      Statement text(snapshot, "SELECT CAST(x'" + hex_text(part.bytes).substr(2) + "' AS TEXT)");
      text.step();
      append_key_part(key, text.column(0));
    }
    row.key = std::move(key);
  }
}

}  // namespace pgsink
