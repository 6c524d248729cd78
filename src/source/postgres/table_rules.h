#pragma once

#include <string>
#include <vector>

#include "plan/config.h"
#include "source/postgres/reflect.h"

namespace pgsink::postgres {

// Whether the entry is "schema.*".
bool is_whole_schema(const TableConfig& entry);

// All that the config says of one table. Its rules name columns as they were called when the rules
// were written, so they are pointed at the names that those columns have now.
class TableRules {
 public:
  TableRules(const Config& whole, const TableConfig& entry);

  std::vector<std::string> exclusions() const;

  // Also forgets those earlier names of the table's columns that no rule uses.
  void follow_columns(SourceRelation& table);

  Config config;  // without tables
  TableConfig own;

 private:
  std::vector<std::string*> single_references();
  void forget_dropped(const SourceRelation& table);
};

}  // namespace pgsink::postgres
