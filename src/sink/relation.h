#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/column_type.h"
#include "sink/query.h"

namespace pgsink {

enum class Intent { Read, Write };

std::string qualified_name(std::string_view schema, std::string_view name);

// A table in the target schema, as it is now. It stays locked until the transaction ends.
struct Relation {
  struct Column {
    std::string name;
    ColumnType type;
    int number;
    bool lz4;
    bool self_filling;
  };

  // Throws if the name belongs to something else, or to a table that is not safe to touch.
  static std::optional<Relation> find(const std::string& schema, const std::string& name,
                                      Intent intent);

  const Column* column(std::string_view column_name) const;

  // Every statement on the table goes through this, so that it runs as `role`.
  Query query(std::string sql) const;
  void as_role(const Body& body) const;

  Oid oid = 0;
  std::string name;  // qualified and quoted
  // Who touches the table. Its owner can attach code to it, so this is never a role with rights
  // that the owner lacks.
  Oid role = 0;
  bool plain = false;
  bool row_security = false;
  bool has_triggers = false;
  bool has_children = false;
  bool distributed = false;  // by Citus
  uint64_t storage = 0;
  std::vector<Column> columns;
  std::vector<std::string> primary_key;
};

}  // namespace pgsink
