// Decides when a write may leave PostgreSQL's usual path.
#pragma once

#include "store/server/shim/shim.h"

#include "utils/rel.h"

// Defines the setting pgsink.direct_pages.
void pgsink_define_direct_pages(void);

// Whether a load may insert rows first, and build the indexes afterwards.
bool pgsink_may_postpone_indexes(Relation relation);

// Whether pgsink may write the pages of a B-tree on columns of built-in types itself.
bool pgsink_may_build_index(Relation relation);

// Whether pgsink may lay rows out on pages itself. Only an index can then reject a row.
bool pgsink_may_build_pages(Relation relation);
