#include "postgres/position.h"

#include <sstream>

#include "base/error.h"

namespace pgsink::postgres {

std::optional<Position> Position::parse(const std::string& text) {
  if (text.empty()) return std::nullopt;
  Position position;
  std::string applied;
  std::string before_writer;
  if (!(std::istringstream(text) >> applied >> position.slot >> position.history >>
        position.publication >> position.writer >> before_writer)) {
    throw Error(sqlstate::kDataCorrupted, "pgsink's stored position is damaged",
                "Run pgsink_reload() to load the source again.");
  }
  position.applied = parse_lsn(applied);
  position.before_writer = parse_lsn(before_writer);
  return position;
}

std::string Position::text() const {
  return fmt::format("{} {} {} {} {} {}", format_lsn(applied), slot, history, publication, writer,
                     format_lsn(before_writer));
}

}  // namespace pgsink::postgres
