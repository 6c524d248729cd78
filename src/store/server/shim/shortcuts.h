// Decides when a write may leave PostgreSQL's usual path.
#pragma once

#include "store/server/shim/shim.h"

#include "utils/rel.h"

// Defines the setting pgsink.direct_pages.
void pgsink_define_direct_pages(void);

// Whether a load may insert rows first, and build the indexes afterwards.
bool pgsink_may_postpone_indexes(Relation relation);

// Whether a B-tree on columns of built-in types may be laid out by hand.
bool pgsink_may_build_index(Relation relation);

// Whether rows may be laid out on pages by hand. No row can then fail, but for an index.
bool pgsink_may_build_pages(Relation relation);
