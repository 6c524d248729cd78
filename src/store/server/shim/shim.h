// Shared by the shim's own files.
#pragma once

#include "postgres.h"

#include "store/server/shim/host.h"

// Runs the statements, and returns from the function: true, or false with the error kept.
// They must not return, break or continue out.
#define RETURN_CAUGHT(...)                               \
  do {                                                   \
    MemoryContext caller_context = CurrentMemoryContext; \
    volatile bool succeeded = true;                      \
    ++pgsink_depth;                                      \
    PG_TRY();                                            \
    { __VA_ARGS__; }                                     \
    PG_CATCH();                                          \
    {                                                    \
      pgsink_keep_error();                               \
      succeeded = false;                                 \
    }                                                    \
    PG_END_TRY();                                        \
    --pgsink_depth;                                      \
    MemoryContextSwitchTo(caller_context);               \
    return succeeded;                                    \
  } while (0)

// How many such calls are under way: users' code inside one may call pgsink again.
extern int pgsink_depth;

void pgsink_keep_error(void);

// Raises what an entry to the core handed back.
void pgsink_raise(const PgsinkError* error) __attribute__((noreturn));

// Between UTF-8 and the database's encoding. They may return their argument.
const char* pgsink_to_server(const char* utf8);
const char* pgsink_to_utf8(const char* server);

// Text for a message, which must get through even where conversion would fail or cannot run, as
// after an error. Null for an empty one.
const char* pgsink_as_message(const char* text);

// Empties a context for results that last until the next call, and switches to it.
void pgsink_use_scratch(void);

// Makes sure that this process joins the core's threads before it exits. Call it before any entry
// to the core that may start one.
void pgsink_prepare_process(void);

void pgsink_describe_type(Oid oid, int32 typmod, PgsinkType* type);

// The index of the first value of the n-th picked row, or of the n-th row if there are no picks.
static inline size_t pgsink_first_cell(const PgsinkRows* rows, size_t n) {
  return (rows->picks != NULL ? rows->picks[n] : n) * rows->width;
}

void pgsink_register_launcher(void);

extern bool pgsink_preloaded;
