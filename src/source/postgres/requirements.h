#pragma once

#include <string>

#include "base/finding.h"
#include "source/postgres/reflect.h"

// What a source must offer before anything is made on it. Each lack becomes a finding with its fix.
namespace pgsink::postgres {

void check_server(Connection& source, const std::string& slot, Findings& findings);

// Returns false if the table would refuse updates and deletes while it is published.
bool check_table(Connection& source, const SourceRelation& table, Findings& findings);

// For doctor: the tables that could be captured, and those whose identity is not FULL.
void list_candidates(Connection& source, Findings& findings);

}  // namespace pgsink::postgres
