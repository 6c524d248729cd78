#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/finding.h"
#include "plan/settings.h"

// What a source's tables and columns are called in PostgreSQL. A new name depends on the old one
// alone, so it never changes when the config does or the source gains another name.
namespace pgsink {

inline constexpr std::string_view kRowidColumn = "pgsink_rowid";

inline std::string deleted_at_column(const Settings& settings) {
  return settings.prefix() + "_deleted_at";
}

// A name that is empty, too long or not UTF-8 is cut to fit "_" and eight hex digits of its hash.
std::string fit_name(std::string_view name);

// Besides, one that PostgreSQL or pgsink uses itself gains a "_", as does such a name that already
// ends in underscores: xmin becomes xmin_, and xmin_ becomes xmin__.
std::string target_column_name(std::string_view source_name, const Settings& settings);
std::string target_table_name(std::string_view source_name, const Settings& settings);

// Why PostgreSQL cannot take a name that the user chose, as the end of a sentence.
std::optional<std::string_view> name_problem(std::string_view name);
std::optional<std::string_view> schema_problem(std::string_view name);
// The schema's name defaults to the server's, which no validator has seen.
void check_schema_name(const Settings& settings, Findings& findings);

}  // namespace pgsink
