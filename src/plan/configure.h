#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plan/settings.h"

namespace pgsink {

// The options of a server that matches a whole pgsink.yaml.
Options options_for_file(std::string_view yaml);

// The CREATE SERVER or ALTER SERVER that makes `server` match a whole pgsink.yaml. `present` is
// its options, or nothing if it does not exist. Empty when it matches already. Throws one Error
// that lists every mistake. target.dsn is neither expanded nor repeated anywhere.
// It also throws where the file would undo a rule that somebody has set in SQL.
std::string configure_statement(const std::string& server, std::string_view yaml,
                                const std::optional<Options>& present, bool may_read_files,
                                const std::string& present_version = {});

}  // namespace pgsink
