#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pgsink {

// The text of a BLOB in the binary JSONB format of SQLite 3.45 and later; nothing for any other.
// It is what SQLite's json() gives. A damaged string or number can make it invalid JSON.
std::optional<std::string> sqlite_jsonb_text(std::string_view blob);

}  // namespace pgsink
