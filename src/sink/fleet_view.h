#pragma once

#include <optional>
#include <string>

#include "sink/target.h"

namespace pgsink {

// The view <prefix>_fleet shows each instance's last contact, lag and error to plain SQL. This
// creates it, unless something has its name.
void create_fleet_view(const Target& target);

// The statement that drops it, if it is there.
std::optional<std::string> drop_fleet_view_sql(const Target& target);

}  // namespace pgsink
