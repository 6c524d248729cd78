#pragma once

#include <optional>
#include <string>

#include "sink/relation.h"
#include "sink/server.h"

namespace pgsink {

// A server's target schema, and pgsink's own tables in it. Use it as the server's owner.
class Target {
 public:
  // For writing, creates what is missing of them, which may throw SchemaBusy. For reading, any may
  // be absent.
  Target(const Server& server, Intent intent);
  // The same tables, for one file of a server that has many.
  Target(const Target& other, const Server& of_file);

  void open_for_writing();

  const Server& server() const { return server_; }
  const Settings& settings() const { return server_.settings; }

  std::optional<Relation> find(const std::string& table) const {
    return Relation::find(settings().schema, table, intent_);
  }

  // Each is absent unless it has the columns of format 1. Opening it for writing adds the later
  // ones.
  std::optional<Relation> sources;     // <prefix>_sync_source
  std::optional<Relation> tables;      // <prefix>_sync_state
  std::optional<Relation> digests;     // <prefix>_sync_digests
  std::optional<Relation> quarantine;  // <prefix>_quarantine
  std::optional<Relation> history;     // <prefix>_sync_history
  std::optional<Relation> files;       // <prefix>_sync_files, only with the option `databases`

  // SQL for one of them, with {table}, {sources}, {tables} and {instance} (the column) filled in.
  Query query(const std::optional<Relation>& own, std::string_view sql) const;
  // The same, with the instance bound to $1 and the table's name to $2.
  Query query(const std::optional<Relation>& own, std::string_view sql,
              const std::string& table) const;

 private:
  const Server& server_;
  Intent intent_ = Intent::Read;
  bool is_complete_ = true;
};

// Does nothing if the schema exists.
void create_schema(const std::string& schema);

}  // namespace pgsink
