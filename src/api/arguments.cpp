#include <fmt/core.h>

#include "api/call.h"

namespace pgsink::api {

// An argument that the caller did not pass counts as NULL.
bool Arguments::is_null(size_t position) const {
  return position >= given_.size() || given_[position].is_null;
}

std::optional<std::string> Arguments::text(size_t position) const {
  if (is_null(position)) return std::nullopt;
  return given_[position].items[0];
}

std::optional<bool> Arguments::optional_flag(size_t position) const {
  const std::optional<std::string> value = text(position);
  return value ? std::optional(*value == "t") : std::nullopt;
}

std::optional<std::vector<std::string>> Arguments::list(size_t position) const {
  if (is_null(position)) return std::nullopt;
  const PgsinkArgument& given = given_[position];
  return std::vector<std::string>(given.items, given.items + given.count);
}

std::string Arguments::required(size_t position, const char* name) const {
  if (is_null(position)) {
    throw Error(sqlstate::kInvalidParameter, fmt::format("the argument \"{}\" is NULL", name),
                "Give it a value.");
  }
  return given_[position].items[0];
}

Server Arguments::server() const { return servers_to_run(required(0, "server")).front(); }

}  // namespace pgsink::api
