// What the core may ask of PostgreSQL. No server header is needed to read this file.
//
// A function that returns bool never raises: it returns false and keeps the error, which is raised
// again once C++ has unwound. Until then, or until a subtransaction has been rolled back, nothing
// more may be asked. Names and messages are UTF-8.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rows/row_array.h"
#include "sink/descriptions.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PgsinkError {
  const char* sqlstate;
  const char* message;
  const char* detail;  // these may be null
  const char* hint;
  const char* table;
  const char* constraint;
  const char* column;
  bool from_host;  // PostgreSQL's own error, which the shim still holds whole
} PgsinkError;

// Returns false if it failed.
typedef bool (*PgsinkBody)(void* context);

// ---- Errors and messages

void pgsink_host_last_error(PgsinkError* error);

typedef enum PgsinkLevel { PGSINK_LOG, PGSINK_NOTICE, PGSINK_WARNING } PgsinkLevel;

bool pgsink_host_report(PgsinkLevel level, const PgsinkError* report);
bool pgsink_host_check_interrupts(void);

// ---- Scopes. Each fails if its body does.

// Rolls back when the body fails, after which work can go on.
bool pgsink_host_subtransaction(PgsinkBody body, void* context);

// As `role`, in a restricted operation, with a safe search_path. Settings are restored afterwards.
bool pgsink_host_as_role(uint32_t role, PgsinkBody body, void* context);

// Lasts until the enclosing pgsink_host_as_role ends.
bool pgsink_host_set(const char* setting, const char* value);

// ---- The session

void pgsink_host_session(PgsinkSession* session);
bool pgsink_host_has_rights_of(uint32_t member, uint32_t role, bool* result);

// ---- SQL

// Values are out of TOAST storage and last until it returns. It must not call the host.
typedef bool (*PgsinkReceiver)(void* context, const uintptr_t* values, const bool* nulls,
                               const uint32_t* types);

typedef struct PgsinkQuery {
  const char* sql;
  void** plan;  // where to keep the plan; null to run the statement once
  PgsinkRows parameters;
  const PgsinkRows* rows;  // visible as the relation pgsink_rows (c0, c1, …)
  PgsinkReceiver receiver;
  void* context;
  bool server_encoding;  // text values pass as they are, instead of as UTF-8
} PgsinkQuery;

bool pgsink_host_query(const PgsinkQuery* query, uint64_t* processed);
bool pgsink_host_free_plan(void* plan);

// ---- Types

bool pgsink_host_describe_type(uint32_t oid, int32_t typmod, PgsinkType* type);
bool pgsink_host_parse_type(const char* name, PgsinkType* type);
// The name lasts until the next call.
bool pgsink_host_type_name(const PgsinkType* type, const char** name);

// Makes a value of `type` out of what conversion built: UTF-8 text for the input function, or else
// a value of the base type. Applies encoding, typmod and domain. Lasts until the next call.
bool pgsink_host_adapt(const PgsinkType* type, bool from_text, uintptr_t* value, bool is_null);

// ---- Tables

// Locks it until the transaction ends. The description lasts until the next call.
bool pgsink_host_describe_relation(const char* schema, const char* name, bool for_writing,
                                   PgsinkRelation* relation);

// Bulk insert into a plain table, with its privileges and constraints.
bool pgsink_host_insert(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        bool with_indexes);

// Takes a plain table for this transaction alone, if it has never held a row, nobody is using it,
// and its indexes may be built last. The caller may then insert without indexes, and must REINDEX
// before anything reads the table.
bool pgsink_host_seize_empty(uint32_t relation, bool* seized);

#ifdef __cplusplus
}
#endif
