#pragma once

#include <optional>
#include <string>

#include "base/finding.h"
#include "source/postgres/connection.h"
#include "source/postgres/position.h"
#include "source/source.h"

// The replication slot that pgsink keeps on a source. Its publication has the same name.
namespace pgsink::postgres {

// What the names of a server's slots begin with. It comes from Server::identity(), so a server that
// is restored from a dump has another.
std::string slot_name(std::string identity);

// Drops slot and publication, or whichever of the two is there.
std::string removal_sql(const std::string& slot);

NeedsReload needs_reload(const std::string& server, const std::string& cause);

struct SlotStatus {
  bool exists = false;
  bool usable = false;  // it is a pgoutput slot of this database, with all its WAL
  bool active = false;
  bool failover = false;  // standbys may keep a copy of it
  Lsn confirmed = 0;
  int64_t retained_bytes = 0;
  int64_t spare_bytes = 0;  // what may still be written before the source gives it up
  int64_t limit_bytes = 0;
  Lsn flushed = 0;  // the end of the source's WAL
  uint32_t timeline = 0;
};

class Slot {
 public:
  Slot(Connection& source, std::string name) : source_(source), name_(std::move(name)) {}

  SlotStatus status() const;
  std::optional<Finding> retention_warning(const SlotStatus& status) const;
  void list_orphans(const Server& server, Findings& findings) const;

  // Confirms `durable`, and makes it a failover slot where the source has them. Either way it
  // counts as used, which idle_replication_slot_timeout asks for. It takes a replication
  // connection, and nobody else may be reading the slot.
  void confirm(const SlotStatus& status, Lsn durable) const;

  // Each of these three terminates the session that is reading the slot.
  void evict_reader() const;
  void drop() const;
  void drop_with_publication() const;

 private:
  void run_once_free(const std::string& sql) const;

  Connection& source_;
  std::string name_;
};

// Drops slot and publication if the present transaction, which is about to make them, aborts.
void drop_on_abort(const Login& login, const std::string& slot);

// For a slot that ends with this session.
std::string temporary_slot_name(const Connection& source, const std::string& lasting);

enum class Lifetime { Temporary, Lasting };
void copy_slot(Connection& source, const std::string& from, const std::string& to,
               Lifetime lifetime);
std::string advance_sql(const std::string& slot, Lsn to);

}  // namespace pgsink::postgres
