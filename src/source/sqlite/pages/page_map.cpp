#include "source/sqlite/pages/page_map.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/hash.h"

namespace pgsink {
namespace {

RecordStore::Series series_of(const std::string& table) { return {table, "trees"}; }

std::string prefix_of(uint64_t owner) { return fmt::format("file {:016x} ", owner); }

}  // namespace

PageMap::PageMap(RecordStore& store, const std::vector<std::string>& tables,
                 const std::string& owner, std::string_view shared_position)
    : owner_(hash_bytes(owner)) {
  const std::string prefix = prefix_of(owner_);
  if (shared_position.starts_with(prefix)) shared_position_ = shared_position.substr(prefix.size());
  for (const std::string& table : tables) {
    for (RecordStore::Record& record : store.read(series_of(table), 0, 0, 1)) {
      try {
        entries_.emplace(table, unpack(table, std::move(record.bytes)));
      } catch (const Error&) {
        // A table without an entry is swept, which makes its map anew.
      }
    }
  }
}

std::string PageMap::pack(const Entry& entry) {
  std::string bytes;
  append_bytes(bytes, entry.owner);
  append_bytes(bytes, entry.table.definition);
  for (const bool flag :
       {entry.table.has_refused_keys, entry.table.has_rechecks, entry.own_position.has_value()}) {
    append_varint(bytes, flag ? 1 : 0);
  }
  if (entry.own_position) append_sized(bytes, *entry.own_position);
  for (const auto& [address, resume_at] : entry.table.trees) {
    append_bytes(bytes, address.id);
    append_bytes(bytes, address.root);
    append_varint(bytes, address.is_index ? 1 : 0);
    append_bytes(bytes, resume_at);
  }
  return bytes;
}

PageMap::Entry PageMap::unpack(const std::string& table, std::string stored) {
  Entry entry;
  std::string_view bytes = stored;
  entry.owner = take_bytes<uint64_t>(bytes);
  entry.table.definition = take_bytes<uint64_t>(bytes);
  entry.table.has_refused_keys = take_varint(bytes) != 0;
  entry.table.has_rechecks = take_varint(bytes) != 0;
  if (take_varint(bytes) != 0) entry.own_position = take_sized(bytes);
  while (!bytes.empty()) {
    entry.table.trees.push_back(
        {{table, take_bytes<TreeId>(bytes), take_bytes<PageNumber>(bytes), take_varint(bytes) != 0},
         take_bytes<PageNumber>(bytes)});
  }
  entry.stored = std::move(stored);
  return entry;
}

MappedTable* PageMap::find(const std::string& table) {
  const auto entry = entries_.find(table);
  return entry == entries_.end() ? nullptr : &entry->second.table;
}

// A hash, because two servers may share an instance and add tables at the same moment.
TreeId PageMap::free_id(const std::string& table, const std::string& tree) const {
  const auto is_taken = [this](TreeId id) {
    return std::ranges::any_of(entries_, [id](const auto& entry) {
      return std::ranges::any_of(entry.second.table.trees,
                                 [id](const MappedTree& other) { return other.address.id == id; });
    });
  };
  for (std::string name = table + '\0' + tree;; name += '\0') {
    const TreeId id = hash_bytes(name) >> (64 - kTreeIdBits);
    if (!is_taken(id)) return id;
  }
}

MappedTable& PageMap::start_afresh(RecordStore& store, const std::string& table,
                                   uint64_t definition,
                                   const std::vector<std::pair<std::string, bool>>& trees) {
  store.clear(table);
  MappedTable& mapped = (entries_[table] = {{definition}}).table;
  for (const auto& [name, is_index] : trees) {
    mapped.trees.push_back({{table, free_id(table, name), 0, is_index}});
  }
  return mapped;
}

const std::string& PageMap::position_of(const std::string& table) const {
  static const std::string kUnknown;
  const Entry& entry = entries_.at(table);
  if (entry.own_position) return *entry.own_position;
  return entry.owner == owner_ ? shared_position_ : kUnknown;
}

std::string PageMap::finish(RecordStore& store, const std::map<std::string, Reached>& reached,
                            const FilePosition& position) {
  for (auto& [table, entry] : entries_) {
    if (const auto how = reached.find(table); how != reached.end()) {
      entry.owner = owner_;
      entry.own_position = how->second == Reached::Partly ? std::optional("") : std::nullopt;
    } else if (entry.owner == owner_) {
      entry.own_position = position_of(table);
    }
    if (std::string packed = pack(entry); packed != entry.stored) {
      store.write(series_of(table), {{0, packed}});
      entry.stored = std::move(packed);
    }
  }
  shared_position_ = position.text();
  return prefix_of(owner_) + shared_position_;
}

}  // namespace pgsink
