#pragma once

#include <string>
#include <vector>

#include "source/postgres/reflect.h"

namespace pgsink::postgres {

// The publication that pgsink keeps on a source. It has the name of the slot.
class Publication {
 public:
  Publication(Connection& source, std::string name) : source_(source), name_(std::move(name)) {}

  // Zero unless it exists, and publishes every change to every row and column of its tables.
  uint32_t oid_if_complete() const;

  // Makes it anew, empty.
  void create() const;
  // Makes these its only tables, and gives those that it adds their membership.
  void set_tables(const std::vector<SourceRelation*>& tables) const;
  void remove(const SourceRelation& table) const;

 private:
  void alter(const std::string& action, const std::string& table) const;

  Connection& source_;
  std::string name_;
};

}  // namespace pgsink::postgres
