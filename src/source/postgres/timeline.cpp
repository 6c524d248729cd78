#include "source/postgres/timeline.h"

#include <fmt/core.h>

#include <sstream>

namespace pgsink::postgres {

Timeline Timeline::of(Connection& source) {
  const Record identity = source.query_one("IDENTIFY_SYSTEM");
  const uint32_t number = identity.oid(1);
  return {identity.text(0), number,
          number > 1 ? source.query_one(fmt::format("TIMELINE_HISTORY {}", number)).text(1) : ""};
}

Timeline Timeline::of(const Login& login) {
  Connection replication(login, Connection::Use::Replication);
  return of(replication);
}

Timeline::Timeline(std::string system, uint32_t number, const std::string& history_file)
    : system_(std::move(system)), number_(number) {
  std::istringstream lines(history_file);
  for (std::string line; std::getline(lines, line);) {
    uint32_t ancestor = 0;
    std::string end;
    if (std::istringstream(line) >> ancestor >> end) ends_[ancestor] = parse_lsn(end);
  }
}

std::string Timeline::text_of(uint32_t number) const {
  const auto after_parent = ends_.lower_bound(number);
  const std::string start =
      after_parent == ends_.begin() ? "" : "@" + format_lsn(std::prev(after_parent)->second);
  return fmt::format("{}/{}{}", system_, number, start);
}

bool Timeline::matches(uint32_t number, const std::string& stored) const {
  return stored == text_of(number) || stored == fmt::format("{}/{}", system_, number);
}

std::optional<Lsn> Timeline::end_of_ancestor(const std::string& stored) const {
  const auto ancestor = ends_.find(number_in(stored));
  if (ancestor == ends_.end() || !matches(ancestor->first, stored)) return std::nullopt;
  return ancestor->second;
}

uint32_t Timeline::number_in(const std::string& stored) {
  return static_cast<uint32_t>(std::strtoul(stored.c_str() + (stored.find('/') + 1), nullptr, 10));
}

}  // namespace pgsink::postgres
