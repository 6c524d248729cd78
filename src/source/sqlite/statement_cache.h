#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3_stmt;

namespace pgsink {

// One connection's prepared queries that are not in use. A small pass or a short scan would
// otherwise spend more time on parsing its queries than on running them.
class StatementCache {
 public:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  using Prepared = std::unique_ptr<sqlite3_stmt, Finalize>;
  using Entries = std::map<std::string, Prepared, std::less<>>;
  using Entry = Entries::node_type;

  // Its statement is null unless one was kept for this text.
  Entry take(std::string_view sql);
  void give_back(Entry entry) noexcept;
  void clear() { entries_.clear(); }

 private:
  Entries entries_;
};

}  // namespace pgsink
