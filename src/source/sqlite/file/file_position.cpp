#include "source/sqlite/file/file_position.h"

#include <sstream>

namespace pgsink {
namespace {

template <typename Position, typename Visit>
void each_field(Position& at, Visit visit) {
  [&](auto&... fields) { (visit(fields), ...); }(
      at.database.inode, at.database.size, at.database.modified_ns, at.database.changed_ns,
      at.database.settled, at.change_counter, at.wal.salts[0], at.wal.salts[1], at.wal.frame,
      at.wal.checksum[0], at.wal.checksum[1], at.is_checkpointed, at.commit_count);
}

}  // namespace

std::string FilePosition::text() const {
  std::string line;
  each_field(*this, [&](auto field) { line += (line.empty() ? "" : " ") + std::to_string(field); });
  return line;
}

std::optional<FilePosition> FilePosition::parse(std::string_view text) {
  FilePosition position;
  std::istringstream line{std::string(text)};
  each_field(position, [&](auto& field) { line >> field; });
  return line.fail() ? std::nullopt : std::optional(position);
}

}  // namespace pgsink
