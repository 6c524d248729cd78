#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "source/postgres/position.h"
#include "source/postgres/reflect.h"
#include "source/source.h"

// The slot and the publication that pgsink keeps on a source, under one name.
namespace pgsink::postgres {

// From Server::identity(), so a server that is restored from a dump has another.
std::string slot_name(std::string identity);

// Drops whichever of the two is there.
std::string removal_sql(const std::string& slot);

NeedsReload needs_reload(const std::string& server, const std::string& cause,
                         const std::string& first = "");

struct SlotStatus {
  bool exists = false;
  bool usable = false;  // it is a pgoutput slot of this database, with all its WAL
  bool active = false;
  Lsn confirmed = 0;
  int64_t retained_bytes = 0;
  int64_t spare_bytes = 0;  // what may still be written before the source gives it up
  int64_t limit_bytes = 0;
  uint32_t publication = 0;  // 0 unless it exists, and publishes every kind of change
  Lsn flushed = 0;           // the end of the source's WAL
};

class Slot {
 public:
  Slot(Connection& source, const Server& server)
      : source_(source), server_(server.name()), name_(slot_name(server.identity())) {}

  SlotStatus status() const;

  // Throws unless the slot holds every change after `position`; without one, unless it is absent.
  void require_continuity(const SlotStatus& status, const std::optional<Position>& position) const;
  std::optional<Finding> retention_warning(const SlotStatus& status) const;
  void list_orphans(Findings& findings) const;

  // Makes the publication anew, empty.
  void create_publication() const;
  // Makes these its only tables. Returns whether it added any.
  bool publish(const std::vector<const SourceRelation*>& tables) const;
  // Ends the stream of whoever is reading the slot.
  void drop() const;

 private:
  Connection& source_;
  std::string server_;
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

void require_history(const std::string& server, const Position& position,
                     const std::string& history);

}  // namespace pgsink::postgres
