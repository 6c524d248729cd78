#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "source/postgres/reflect.h"

// A source table's definition and history, as TableState::anchors holds it.
namespace pgsink::postgres {

std::string store_definition(const SourceRelation& table);

// Nothing for bytes that are no definition, such as those that a SQLite source has left.
std::optional<SourceRelation> parse_definition(std::string_view stored);

// Release 1.0 stored only the columns that it read, and not all about them. It has no bare_name.
inline bool is_from_first_release(const SourceRelation& stored) { return stored.bare_name.empty(); }

// Fills in the rest from the table as it was by `seen_by`. A column that was not read may have been
// renamed since, and so is taken to have had each of the `unmatched_exclusions` as its name.
void complete_definition(SourceRelation& stored, const SourceRelation& now, Lsn seen_by,
                         const std::vector<std::string>& unmatched_exclusions);

}  // namespace pgsink::postgres
