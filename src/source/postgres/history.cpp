#include "source/postgres/history.h"

#include <algorithm>

#include "source/postgres/layout_match.h"

namespace pgsink::postgres {
namespace {

bool is_same_definition(const Attribute& a, const Attribute& b) {
  return std::tie(a.number, a.name, a.type, a.typmod, a.version, a.published) ==
         std::tie(b.number, b.name, b.type, b.typmod, b.version, b.published);
}

void inherit_column(const Attribute& before, Attribute& now, Lsn seen_by) {
  Attribute::History& history = now.history = before.history;
  if (!is_same_definition(before, now)) history.altered_by = seen_by;
  if (type_family(before.type) != type_family(now.type)) history.changed_family = true;
  if (before.name == now.name) return;
  history.earlier_names.push_back(before.name);
  if (history.first_name.empty()) history.first_name = before.name;
}

bool is_first_name_taken(const SourceRelation& table, const std::string& name) {
  return std::ranges::count(table.columns, name, &Attribute::lasting_name) > 0;
}

// Whether a value that was not rewritten is still spelled as it was.
bool is_spelled_alike(const Attribute& before, const Attribute& now) {
  const auto kind = [](std::string type) {
    if (const size_t open = type.find('('); open != std::string::npos) {
      type.erase(open, type.find(')') + 1 - open);
    }
    constexpr std::string_view kVarchar = "character varying";
    return type.starts_with(kVarchar) ? "text" + type.substr(kVarchar.size()) : type;
  };
  return before.type == now.type || kind(before.stand_in) == kind(now.stand_in);
}

bool has_unsent_values(const CapturedTable& before, const SourceRelation& now,
                       const Attribute& column) {
  const bool has_moved = before.source.storage != now.storage;
  const Attribute* old = predecessor(before.source, now, column);
  if (old == nullptr) return column.fills_old_rows || has_moved;
  // TRUNCATE and VACUUM FULL move the storage too, but leave the columns' versions alone.
  const bool is_rewritten = has_moved && column.version != old->version;
  // Even a new enum label may have had another name when the stream's rows were written.
  return is_rewritten || column.definition != old->definition || !is_spelled_alike(*old, column) ||
         before.cell_of(old->name) == before.reads.size();
}

}  // namespace

const Attribute* predecessor(const SourceRelation& before, const SourceRelation& now,
                             const Attribute& column) {
  return is_same_table(before, now) ? before.column(column.number) : before.column(column.name);
}

void inherit_history(const SourceRelation& before, SourceRelation& now, Lsn seen_by) {
  SourceRelation::History& history = now.history = before.history;
  history.gone_by = 0;
  if (!is_unaltered(before, now)) history.altered_by = seen_by;
  for (Attribute& column : now.columns) {
    if (const Attribute* old = predecessor(before, now, column)) {
      inherit_column(*old, column, seen_by);
    } else {
      column.history.added_by = column.history.altered_by = seen_by;
      if (is_first_name_taken(before, column.name)) {
        column.history.first_name = column.name + '\0' + std::to_string(column.number);
      }
    }
  }
  for (const Attribute& old : before.columns) {
    if (predecessor(now, before, old) != nullptr) continue;
    history.dropped.emplace_back(old).history.dropped_by = seen_by;
  }
  if (!is_same_table(before, now)) {
    if (before.oid != 0) history.replaced.push_back(before.oid);
    return settle_history(now);
  }
  // These columns were added and dropped again between two reads of the catalogs.
  for (int32_t number = before.last_number + 1; number <= now.last_number; ++number) {
    if (now.column(number) != nullptr) continue;
    history.dropped.push_back({.number = number, .history = {.dropped_by = seen_by}});
  }
}

void settle_history(SourceRelation& table) {
  for (Attribute& column : table.columns) column.history.added_by = column.history.altered_by = 0;
  std::erase_if(table.history.dropped, [](const Attribute& column) { return column.name.empty(); });
  for (Attribute& column : table.history.dropped) column.history.dropped_by = kLongAgo;
}

bool has_unsent_changes(const CapturedTable& before, const CapturedTable& now) {
  const SourceRelation& old = before.source;
  const SourceRelation& table = now.source;
  const auto has_new_values = [&](const CapturedTable::Read& read) {
    return has_unsent_values(before, table, read.attribute);
  };
  // Such a column decided which rows are copied, or what their extra fields or pgsink_rowid are.
  const auto was_needed_and_dropped = [&](const CapturedTable::Read& read) {
    return read.needs_text && table.column(read.attribute.number) == nullptr;
  };
  return !is_same_table(old, table) || old.history.gone_by != 0 ||
         old.membership != table.membership || old.partitions != table.partitions ||
         key_numbers(old) != key_numbers(table) || std::ranges::any_of(now.reads, has_new_values) ||
         std::ranges::any_of(before.reads, was_needed_and_dropped);
}

bool is_unaltered(const SourceRelation& planned, const SourceRelation& now) {
  const auto is_same = [](const Attribute& a, const Attribute& b) {
    return is_same_definition(a, b) && a.definition == b.definition;
  };
  const auto facts = [](const SourceRelation& table) {
    return std::tie(table.oid, table.name, table.last_number, table.key, table.membership,
                    table.partitions);
  };
  return facts(planned) == facts(now) && std::ranges::equal(planned.columns, now.columns, is_same);
}

std::vector<int32_t> key_numbers(const SourceRelation& table) {
  std::vector<int32_t> numbers;
  for (const Attribute& column : table.columns) {
    if (table.is_key(column)) numbers.push_back(column.number);
  }
  return numbers;
}

}  // namespace pgsink::postgres
