#include "source/sqlite/statement_cache.h"

#include <sqlite3.h>

namespace pgsink {
namespace {

constexpr size_t kMostStatements = 200;

}  // namespace

void StatementCache::Finalize::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

StatementCache::Entry StatementCache::take(std::string_view sql) {
  auto found = entries_.find(sql);
  if (found == entries_.end()) found = entries_.emplace(sql, nullptr).first;
  return entries_.extract(found);
}

void StatementCache::give_back(Entry entry) noexcept {
  sqlite3_reset(entry.mapped().get());
  sqlite3_clear_bindings(entry.mapped().get());
  if (entries_.size() >= kMostStatements) entries_.clear();
  entries_.insert(std::move(entry));
}

}  // namespace pgsink
