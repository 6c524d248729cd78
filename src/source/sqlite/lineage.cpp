#include "source/sqlite/lineage.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>
#include <vector>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/join.h"
#include "base/quote.h"
#include "rows/key.h"
#include "source/sqlite/source_rows.h"

namespace pgsink {
namespace {

struct Anchor {
  int64_t id;
  uint64_t columns;  // which ones were hashed; an upgrade may change that
  uint64_t identity;
  uint64_t content;
};

uint64_t hash_columns(const Statement& row, int& column, size_t count) {
  std::string image;
  for (size_t i = 0; i < count; ++i) {
    const RawValue value = row.column(column++);
    // Apiary respells old times.
    const auto instant = value.storage == Storage::Text ? parse_instant(value.bytes) : std::nullopt;
    append_key_part(image, instant ? RawValue::of_integer(*instant) : value);
  }
  return hash_bytes(image);
}

std::vector<Anchor> newest_rows(Snapshot& snapshot, const TablePlan& plan, int64_t at_most) {
  if (plan.identity.empty()) return {};
  std::string columns = join(plan.identity, ", ", quote_name);
  for (const std::string& name : plan.content) columns += ", " + quote_name(name);
  Statement rows(snapshot,
                 fmt::format("SELECT {0}, {1} FROM {2} WHERE {0} <= ?1 ORDER BY {0} DESC LIMIT 2",
                             quote_name(plan.source.rowid_name), columns, table_sql(plan)),
                 Statement::kKept);
  rows.bind(1, at_most);
  std::vector<Anchor> anchors;
  while (rows.step()) {
    int column = 1;
    const uint64_t identity = hash_columns(rows, column, plan.identity.size());
    const uint64_t content = hash_columns(rows, column, plan.content.size());
    anchors.push_back({rows.column(0).integer, hash_bytes(columns), identity, content});
  }
  return anchors;
}

std::vector<Anchor> unpack(std::string_view packed) {
  std::vector<Anchor> anchors;
  while (packed.size() >= sizeof(Anchor)) anchors.push_back(take_bytes<Anchor>(packed));
  return anchors;
}

}  // namespace

Lineage read_lineage(Snapshot& snapshot, const TablePlan& plan) {
  Lineage lineage;
  Statement sequence(snapshot, "SELECT seq FROM main.sqlite_sequence WHERE name = ?1",
                     Statement::kKept);
  if (sequence.bind(1, RawValue::of_text(plan.source.name)).step()) {
    lineage.sequence = sequence.column(0).integer;
  }
  for (const Anchor& anchor : newest_rows(snapshot, plan, std::numeric_limits<int64_t>::max())) {
    append_bytes(lineage.anchors, anchor);
  }
  return lineage;
}

Descent trace_descent(Snapshot& snapshot, const TablePlan& plan, const Lineage& then,
                      const Lineage& now) {
  if (now.sequence < then.sequence) return Descent::Replaced;
  if (now.anchors == then.anchors) return Descent::Same;
  const std::vector<Anchor> stored = unpack(then.anchors);
  if (stored.empty()) return Descent::Unknown;

  size_t survivors = 0;
  std::set<uint64_t> new_contents;
  for (const Anchor& present : newest_rows(snapshot, plan, stored[0].id)) {
    const auto old = std::ranges::find(stored, present.id, &Anchor::id);
    if (old == stored.end() || old->columns != present.columns) continue;
    if (old->identity != present.identity) return Descent::Replaced;
    ++survivors;
    if (old->content != present.content) new_contents.insert(present.content);
  }
  // A person edits one row, or blanks them all alike. Two different new rows are another history.
  if (new_contents.size() > 1) return Descent::Replaced;
  return survivors > 0 ? Descent::Same : Descent::Unknown;
}

}  // namespace pgsink
