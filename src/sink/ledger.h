#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rows/blocks.h"
#include "sink/target.h"

namespace pgsink {

// One table's part of <prefix>_sync_digests: which source rows the target already reflects.
//
// For every key that is not listed under Recheck, the blocks hold the hash of the source row that
// the target reflects, and hold no entry if it reflects none. A key that was deleted and inserted
// again may also have an older entry, in a block that no longer matches the source.
class Ledger {
 public:
  enum class List {
    Recheck,  // written or refused since its block was stored
    Waiting,  // unsettled and filtered out, so the target cannot be asked for it
  };

  Ledger(const Target& target, std::string table) : target_(target), table_(std::move(table)) {}

  BlockDigests digests() const;
  bool has_blocks() const;
  // False if one was left out, because a stored block has its id.
  bool add_blocks(const std::vector<Block>& blocks) const;
  // Removes the blocks, and passes the entries of each.
  void take_blocks(const std::vector<int64_t>& ids,
                   const std::function<void(std::string_view)>& receiver) const;

  std::vector<std::string> keys(List list) const;
  void add_keys(List list, const std::vector<std::string>& keys) const;
  void remove_keys(List list, const std::vector<std::string>& keys) const;

  void clear() const;

 private:
  Query query(std::string_view sql, std::string_view kind) const;
  uint64_t add(std::string_view kind, const Rows& rows) const;
  void take(std::string_view kind, const std::vector<int64_t>& ids,
            const Query::Receiver& receiver) const;

  const Target& target_;
  std::string table_;
};

}  // namespace pgsink
