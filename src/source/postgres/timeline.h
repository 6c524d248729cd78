#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "source/postgres/connection.h"
#include "source/postgres/lsn.h"

namespace pgsink::postgres {

// The source's present timeline, and the earlier ones that it descends from.
class Timeline {
 public:
  // `source` must be a replication connection.
  static Timeline of(Connection& source);
  // Opens such a connection for the purpose.
  static Timeline of(const Login& login);

  // `history_file` is what TIMELINE_HISTORY returns.
  Timeline(std::string system, uint32_t number, const std::string& history_file);

  // Two standbys that are both promoted get the same number, so it also says where it began.
  std::string text() const { return text_of(number_); }
  // These take what text() gave earlier, or what release 1.0 stored.
  bool is(const std::string& stored) const { return matches(number_, stored); }
  std::optional<Lsn> end_of_ancestor(const std::string& stored) const;

  static uint32_t number_in(const std::string& stored);

 private:
  std::string text_of(uint32_t number) const;
  bool matches(uint32_t number, const std::string& stored) const;

  std::string system_;
  uint32_t number_;
  std::map<uint32_t, Lsn> ends_;  // of each ancestor
};

}  // namespace pgsink::postgres
