#pragma once

#include <optional>
#include <vector>

#include "source/postgres/pgoutput.h"
#include "source/postgres/reflect.h"

// The stream describes a table by the names that its columns had at the time, in the order of their
// numbers but without the numbers. This works the numbers out from the table's history. A name
// counts only where the catalogs prove that the column has had it all along.
namespace pgsink::postgres {

// Where a column's values are in the changes.
struct Placement {
  const Attribute* column;
  std::vector<size_t> fields;  // each that it can be
  bool may_be_absent = false;  // it was not yet added, or already dropped

  bool is_certain() const { return fields.size() + (may_be_absent ? 1 : 0) == 1; }
};

// For a transaction that commits at `commit`: a placement of each column that the table has, and of
// each dropped one that it may still have had. Nothing if no past of the table gives this layout.
std::optional<std::vector<Placement>> match_layout(const SourceRelation& table,
                                                   const Layout& layout, Lsn commit);

// Without a rewrite, a type can only change within its family. Zero where that is not known.
int type_family(uint32_t type);

}  // namespace pgsink::postgres
