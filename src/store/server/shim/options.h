#pragma once

#include "store/server/shim/shim.h"

#include "nodes/pg_list.h"

#include "store/server/shim/core.h"

// A list of DefElem, in UTF-8.
PgsinkOptions pgsink_options(List* definitions);
