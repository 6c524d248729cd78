#pragma once

#include <string_view>
#include <vector>

// The definitions of the tables in which pgsink keeps its state. Target creates and upgrades them.
namespace pgsink {

struct OwnColumn {
  std::string_view name;  // "{instance}" stands for <prefix>_instance
  std::string_view definition;
  // The stored format that brought it. Only those of format 1 are needed for reading.
  int since = 1;
  std::string_view finish;  // runs once it has been added
};

// Each has a primary key, without which a publication of all tables would forbid its updates.
struct OwnTable {
  std::string_view suffix;
  std::string_view comment;
  std::vector<OwnColumn> columns;
  std::string_view key;
  // Runs once the table has the columns of format 1, whether it is new or the Go pgsink made it.
  std::string_view finish;
};

extern const OwnTable kSourcesTable;
extern const OwnTable kStateTable;
extern const OwnTable kDigestsTable;
extern const OwnTable kQuarantineTable;
extern const OwnTable kHistoryTable;
extern const OwnTable kFilesTable;

}  // namespace pgsink
