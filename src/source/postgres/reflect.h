#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/source_schema.h"
#include "source/postgres/connection.h"
#include "source/postgres/lsn.h"

// The source's tables, as its catalogs have them.
namespace pgsink::postgres {

inline constexpr uint32_t kFirstUserOid = 16384;
inline constexpr int kFirstToPublishGeneratedColumns = 180000;

struct Attribute {
  // What pgsink has seen happen to it. Each LSN is one by which that DDL had committed, so the
  // transactions before it may have met either state.
  struct History {
    Lsn added_by = 0;
    Lsn altered_by = 0;
    Lsn dropped_by = 0;                      // zero while it is there
    bool changed_family = false;             // as type_family() has it
    std::string first_name;                  // empty while it is the present one
    std::vector<std::string> earlier_names;  // those that the config still uses
    int32_t target_number = 0;               // of the target's column in which a dropped one stays
  };

  std::string name;
  int32_t number = 0;
  uint32_t type = 0;
  int32_t typmod = -1;
  std::string declared;  // the type's name, qualified unless it is built in
  // A built-in type that takes the same text: the type itself, a domain's base, text or text[].
  std::string stand_in;
  uint32_t scalar = 0;  // the type beneath any domains; 0 for an array
  int32_t scalar_typmod = -1;
  std::string type_schema;  // empty for a built-in type
  std::string type_name;
  std::string definition;  // changes with the labels or fields of any type within this one
  std::string version;     // changes with any ALTER of the column
  bool published = true;   // not so a generated one, but for a stored one from PostgreSQL 18 on
  bool fills_old_rows = false;  // it was added with a default
  bool numeric = false;
  History history;

  // No rename changes it, and no other column of the table has it.
  const std::string& lasting_name() const {
    return history.first_name.empty() ? name : history.first_name;
  }
  // Now or earlier, in any ASCII case.
  bool has_had(std::string_view column_name) const;
};

// A table that holds rows: the one that was asked for, or a partition of it.
struct Leaf {
  std::string name;  // qualified and quoted
  bool logged = true;
  char identity = 'd';  // pg_class.relreplident
  std::vector<std::string> key;
};

struct SourceRelation {
  struct History {
    Lsn altered_by = 0;
    Lsn gone_by = 0;                 // it was dropped, renamed or left out
    std::vector<Attribute> dropped;  // without a name if it was never seen
    std::vector<uint32_t> replaced;  // the tables that had its name before
  };

  std::string name;  // "schema.table", as the config spells it
  std::string bare_name;
  std::string quoted;
  uint32_t oid = 0;
  char kind = 'r';  // pg_class.relkind
  int32_t last_number = 0;
  int64_t estimated_rows = -1;
  bool readable = false;
  bool owned = false;
  bool hides_rows = false;
  std::string membership;  // in the publication: empty if none, and new each time it is granted
  std::string storage;     // changes when it is truncated or rewritten
  std::string partitions;  // changes when one is attached, detached, truncated or rewritten
  std::vector<uint32_t> descendants;
  std::vector<std::string> key;  // what updates and deletes are sure to carry; may be empty
  std::vector<Attribute> columns;
  std::vector<Leaf> leaves;
  std::vector<uint32_t> children;   // by plain inheritance
  bool has_unchecked_text = false;  // the database is in SQL_ASCII
  bool has_invalid_name = false;    // its own or a column's is not UTF-8, and is shown repaired
  History history;
  std::vector<SourceIndex> indexes;

  bool is_partitioned() const { return kind == 'p'; }
  // For a FROM clause or a publication: without children by plain inheritance.
  std::string alone() const { return (is_partitioned() ? "" : "ONLY ") + quoted; }
  std::string schema() const;
  const Attribute* column(std::string_view column_name) const;
  const Attribute* column(int32_t number) const;
  bool is_key(const Attribute& column) const;
};

// The relations with these names, in any ASCII case, and the tables of these schemas
// without their partitions. It takes no lock on them.
std::vector<SourceRelation> reflect(Connection& source, const std::vector<std::string>& names,
                                    const std::string& publication,
                                    const std::vector<std::string>& schemas = {});

// As the source spells it.
std::optional<std::string> find_schema(Connection& source, const std::string& name);

}  // namespace pgsink::postgres
