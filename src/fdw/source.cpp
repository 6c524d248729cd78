#include "fdw/source.h"

#include "fdw/sql_query.h"

namespace pgsink::scan {

Snapshot& Source::snapshot() {
  if (!snapshot_) {
    auto opened = wants_twin_ ? Snapshot::open_with_twin(path_) : std::make_unique<Snapshot>(path_);
    add_scan_functions(*opened);
    if (opened->twin() != nullptr) add_scan_functions(*opened->twin());
    snapshot_ = std::move(opened);
  }
  return *snapshot_;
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
  return sources_.try_emplace(real_path(path), path).first->second;
}

}  // namespace pgsink::scan
