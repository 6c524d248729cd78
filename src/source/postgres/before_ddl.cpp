#include "source/postgres/before_ddl.h"

#include <algorithm>

#include "source/postgres/column_map.h"

namespace pgsink::postgres {
namespace {

// The look ahead is limited, since a blocked follower repeats it on every retry.
constexpr Lsn kFurthestLook = Lsn{64} << 20;

bool fits(const CapturedTable& table, const Layout& layout, Lsn commit) {
  const auto flagged = std::ranges::count(layout.columns, true, &Layout::Column::identifies);
  const bool has_same_key = flagged == std::ssize(table.source.key) ||
                            table.source.is_partitioned() || flagged == std::ssize(layout.columns);
  return has_same_key && layout.name == table.source.name &&
         ColumnMap::make(table, layout, commit).has_value();
}

}  // namespace

Lsn last_change_before_ddl(Feed& feed, Lsn start, Lsn goal,
                           const std::vector<CapturedTable>& tables,
                           const std::set<uint32_t>& blocked) {
  using Kind = Message::Kind;
  goal = std::min(goal, start + kFurthestLook);
  feed.stream();
  Lsn last = 0;
  Lsn commit = 0;  // of the transaction that is being read
  bool touches_blocked = false;
  for (;; feed.pop()) {
    store().check_interrupts();
    while (feed.peek() == nullptr) {
      if (commit == 0 && feed.reached() >= goal) return last;
      feed.await();
    }
    const Message& message = *feed.peek();
    if (message.kind == Kind::Begin) {
      if (message.lsn >= goal) return last;
      commit = message.lsn;
      touches_blocked = false;
    } else if (message.kind == Kind::Commit) {
      if (touches_blocked && commit >= start) last = message.lsn;
      commit = 0;
    } else if (message.kind == Kind::Relation) {
      const CapturedTable* table = find_by_oid(tables, message.table);
      if (table != nullptr && !fits(*table, message.layout, commit)) return last;
    } else if (message.is_row_change()) {
      touches_blocked = touches_blocked || blocked.contains(message.table);
    }
  }
}

}  // namespace pgsink::postgres
