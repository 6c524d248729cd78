#include "sink/file_state.h"

#include <algorithm>
#include <array>

#include "values/ascii.h"
#include "values/text.h"

namespace pgsink {
namespace {

constexpr std::array<std::string_view, 6> kHealthNames = {"current", "failing", "needs_reload",
                                                          "gone",    "other",   "new"};
constexpr std::string_view kPositionPrefix = "file set ";

FileState::Health health_named(std::string_view name) {
  return static_cast<FileState::Health>(
      std::find(kHealthNames.begin(), kHealthNames.end() - 1, name) - kHealthNames.begin());
}

}  // namespace

std::string_view health_name(FileState::Health health) {
  return kHealthNames.at(static_cast<size_t>(health));
}

std::vector<FileState> read_file_states(const Target& target) {
  std::vector<FileState> states;
  if (!target.files) return states;
  target
      .query(target.files,
             "SELECT {instance}, path, state, last_pass_at, last_error, position, stamp, schema"
             " FROM {table} WHERE server = $1")
      .text(target.server().name())
      .run([&](RowView row) {
        states.push_back({row.text(0), row.text(1), health_named(row.bytes(2)),
                          row.optional_integer(3), row.text(4), row.text(5),
                          row.optional_integer(6), row.integer(7)});
      });
  return states;
}

void write_file_state(const Target& target, const FileState& state) {
  if (state.health == FileState::Health::New) {
    target.query(target.files, "DELETE FROM {table} WHERE server = $1 AND {instance} = $2")
        .text(target.server().name())
        .text(state.instance)
        .send();
    return;
  }
  target
      .query(target.files,
             "INSERT INTO {table} (server, {instance}, path, state, last_pass_at, last_error,"
             " position, stamp, schema) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
             " ON CONFLICT (server, {instance}) DO UPDATE SET (path, state, last_pass_at,"
             " last_error, position, stamp, schema) = ($3, $4, $5, $6, $7, $8, $9)")
      .text(target.server().name())
      .text(state.instance)
      .text(repair_text(state.path))
      .text(health_name(state.health))
      .instant(state.last_pass_at)
      .text_or_null(state.last_error)
      .text_or_null(state.position)
      .integer(state.stamp)
      .integer(state.schema)
      .send();
}

void void_file_stamps(const Target& target) {
  target
      .query(target.files,
             "UPDATE {table} SET stamp = NULL WHERE server = $1 AND stamp IS NOT NULL")
      .text(target.server().name())
      .send();
}

std::string position_of_file_set(Instant looked_at) {
  return std::string(kPositionPrefix) + std::to_string(looked_at);
}

std::optional<Instant> file_set_looked_at(std::string_view position) {
  if (!position.starts_with(kPositionPrefix)) return std::nullopt;
  return ascii::parse_number<Instant>(position.substr(kPositionPrefix.size()));
}

}  // namespace pgsink
