#include "fdw/source.h"

#include <algorithm>
#include <vector>

#include "fdw/sql_query.h"

namespace pgsink::scan {

namespace {

// Parsing the schema is most of a short query's time, so a few connections outlive their
// statements. They have no file open, and so no lock. The last is the newest.
constexpr size_t kIdleConnections = 4;
std::vector<std::pair<std::string, std::unique_ptr<Snapshot>>> idle_connections;

std::unique_ptr<Snapshot> take_idle_connection(const std::string& path) {
  const auto found = std::ranges::find(
      idle_connections, path, [](const auto& idle) -> auto& { return idle.first; });
  if (found == idle_connections.end()) return nullptr;
  std::unique_ptr<Snapshot> connection = std::move(found->second);
  idle_connections.erase(found);
  return connection;
}

}  // namespace

Source::~Source() {
  if (snapshot_ == nullptr || snapshot_->twin() != nullptr) return;
  try {
    // What the connection knows of the schema must stem from the commit that it was opened at.
    snapshot_->require_intact();
    snapshot_->close();
    if (sqlite3_get_autocommit(snapshot_->handle()) == 0) return;
    if (idle_connections.size() == kIdleConnections)
      idle_connections.erase(idle_connections.begin());
    idle_connections.emplace_back(std::move(path_), std::move(snapshot_));
  } catch (const std::exception&) {
    // The next statement connects anew.
  }
}

Snapshot& Source::snapshot() {
  if (snapshot_ != nullptr) return *snapshot_;
  std::unique_ptr<Snapshot> opened = wants_twin_ ? nullptr : take_idle_connection(path_);
  if (opened == nullptr) {
    opened = wants_twin_ ? Snapshot::open_with_twin(path_) : std::make_unique<Snapshot>(path_);
  } else if (opened->renew(Protection::Locked)) {
    return *(snapshot_ = std::move(opened));
  }
  add_scan_functions(*opened);
  if (opened->twin() != nullptr) add_scan_functions(*opened->twin());
  return *(snapshot_ = std::move(opened));
}

Snapshot* Source::borrow_twin() {
  if (twin_is_lent_ || snapshot_->twin() == nullptr) return nullptr;
  twin_is_lent_ = true;
  return snapshot_->twin();
}

std::shared_ptr<StatementScope> StatementScope::of(Id id) {
  static std::map<Id, std::weak_ptr<StatementScope>> scopes;
  std::erase_if(scopes, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<StatementScope> scope = scopes[id].lock();
  if (!scope) scopes[id] = scope = std::make_shared<StatementScope>();
  return scope;
}

// Two servers may name one file by different paths.
Source& StatementScope::source(const std::string& path) {
  if (const auto found = sources_.find(path); found != sources_.end()) return found->second;
  for (auto& [other, source] : sources_) {
    if (real_path(other) == real_path(path)) return source;
  }
  return sources_.try_emplace(path, path).first->second;
}

}  // namespace pgsink::scan
