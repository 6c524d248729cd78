#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

enum class TableClass { AppendOnly, Mutable, OpenRow, FollowParent, Snapshot };
enum class Deletes { Keep, Mirror, Mark };

// As the config spells them, in the order of the enums.
inline constexpr std::array<std::string_view, 5> kClassNames = {
    "append_only", "mutable", "open_row", "follow_parent", "snapshot"};
inline constexpr std::array<std::string_view, 3> kDeletesNames = {"keep", "mirror", "mark"};

inline std::string_view class_name(TableClass table_class) {
  return kClassNames.at(static_cast<size_t>(table_class));
}

struct ParentLink {
  std::string column;
  std::string parent_table;
  std::string parent_column;
};

// How an application writes one table. Columns are not listed: they are read from the source.
struct CatalogEntry {
  enum class Releases { All, Newer, Older };
  using Names = std::vector<std::string>;

  std::string table;
  Releases releases = Releases::All;  // of Apiary, that have the table
  TableClass table_class = TableClass::Snapshot;
  Deletes deletes = Deletes::Mark;
  Names key;
  std::string cursor;
  std::string state;
  Names terminal_states;
  std::optional<ParentLink> parent;
  std::string time_column;  // what `since` and `until` compare
  Names json;
  Names json_once_text;  // JSON too, but text in a target that the Go pgsink made
  Names secrets;         // replicated only if include_columns names them
  Names expected;        // other times and large texts; doctor warns when one is gone
  Names optional;        // columns that a source may lack, and a config may still exclude
  Names identity;        // see TablePlan
  Names content;
};

inline constexpr std::string_view kOldestApiary = "0.13";

const std::vector<CatalogEntry>& apiary_catalog();

// Null for a table that no release of Apiary has.
const CatalogEntry* find_apiary_table(std::string_view table);

}  // namespace pgsink
