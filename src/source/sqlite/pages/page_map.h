#pragma once

#include <map>
#include <optional>

#include "source/sqlite/file/file_position.h"
#include "source/sqlite/pages/stored_tree.h"

namespace pgsink {

struct MappedTree {
  TreeAddress address;
  PageNumber resume_at = 0;  // where a load in pieces goes on; 0 if the tree is stored whole
};

// What the page map holds of one replicated table.
struct MappedTable {
  uint64_t definition = 0;  // a hash of the SQL that defines it in the source
  std::vector<MappedTree> trees;
  // Some key was refused, so that only a comparison of the whole table can settle a change.
  bool has_refused_keys = false;
  // Rows were written that the digests may not describe. RecheckList has their keys.
  bool has_rechecks = false;
};

// The top of one instance's page map: each table's trees, and the commit of the file that they
// describe. Most tables share the server's position, so a pass need not write one for each.
class PageMap {
 public:
  // `owner` names the server and its instance. `shared_position` is what finish() last returned.
  PageMap(RecordStore& store, const std::vector<std::string>& tables, const std::string& owner,
          std::string_view shared_position);

  MappedTable* find(const std::string& table);
  // Forgets all that is stored of the table. Each pair is a tree's name and whether it is an index.
  MappedTable& start_afresh(RecordStore& store, const std::string& table, uint64_t definition,
                            const std::vector<std::pair<std::string, bool>>& trees);

  // The file's position at the end of the server's last pass, in text. Empty if it is not known.
  const std::string& last_position() const { return shared_position_; }
  // The position since which the table's marks must be gathered, in the same form.
  const std::string& position_of(const std::string& table) const;

  // How far a pass has brought a table.
  enum class Reached { Position, Partly };
  // Stores what has changed. A table that is not in `reached` keeps the position that it had.
  // Returns the text for the server's state.
  std::string finish(RecordStore& store, const std::map<std::string, Reached>& reached,
                     const FilePosition& position);

 private:
  struct Entry {
    MappedTable table;
    uint64_t owner = 0;
    std::optional<std::string> own_position;
    std::string stored;
  };

  static std::string pack(const Entry& entry);
  static Entry unpack(const std::string& table, std::string stored);
  TreeId free_id(const std::string& table, const std::string& tree) const;

  uint64_t owner_;
  std::string shared_position_;
  std::map<std::string, Entry> entries_;
};

}  // namespace pgsink
