#pragma once

#include <string>
#include <string_view>

namespace pgsink {

// A name for PostgreSQL or SQLite. Always quoted, so no keyword list can go stale.
std::string quote_name(std::string_view name);

// A PostgreSQL string constant, whatever standard_conforming_strings says.
std::string quote_literal(std::string_view text);

// One word of a shell command that a hint asks the user to type.
std::string quote_shell(std::string_view word);

}  // namespace pgsink
