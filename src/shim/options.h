#pragma once

#include "shim/shim.h"

#include "nodes/pg_list.h"

#include "shim/core.h"

// A list of DefElem, in UTF-8.
PgsinkOptions pgsink_options(List* definitions);
