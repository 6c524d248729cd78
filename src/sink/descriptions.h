// The plain structures of the Store interface. They are C, so that the shim can use them too.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct PgsinkSession {
  uint64_t cluster;          // the system identifier
  uint64_t catalog_version;  // moves when a transaction begins after any DDL
  uint32_t database;
  uint32_t user;
  int pid;
  int lock_timeout_ms;
  bool utf8;  // text needs no conversion: the encoding is UTF8 or SQL_ASCII
  bool read_only;
  bool has_lz4;
  bool preloaded;
  bool is_remote;  // each statement that is waited for costs a round trip
} PgsinkSession;

typedef struct PgsinkType {
  uint32_t oid;
  int32_t typmod;
  uint32_t base_oid;  // beneath any domains
  int32_t base_typmod;
  int16_t length;  // -1 for a varlena
  bool by_value;
} PgsinkType;

typedef struct PgsinkColumn {
  const char* name;
  PgsinkType type;
  int number;
  int key_position;   // from 1; 0 outside the primary key
  bool lz4;           // large values are compressed, with lz4
  bool self_filling;  // has a default, is generated, or has a domain to satisfy
} PgsinkColumn;

typedef struct PgsinkRelation {
  uint32_t oid;  // 0 if there is none
  uint32_t owner;
  bool is_table;
  bool plain;  // a heap without triggers, rules, row security, partitioning or generated columns
  bool row_security;
  bool has_triggers;  // or partitions, which may have some
  bool has_children;
  bool distributed;       // by Citus, which gives each of its tables an internal TRUNCATE trigger
  bool has_lesser_child;  // a partition whose owner lacks the rights of this one's
  uint64_t storage;       // changes when it, or a partition, is truncated or rewritten
  int column_count;
  const PgsinkColumn* columns;
} PgsinkRelation;

// Makes the stored row with this key equal to the given one, or removes it.
typedef struct PgsinkChange {
  uint32_t row;
  bool removes;
  // For each column, whether the stored value stands. If null, a row that is absent is inserted.
  const bool* kept;
} PgsinkChange;

typedef struct PgsinkChanged {
  uint64_t written;  // not those that were as wanted already
  uint64_t unfound;  // rows with `kept` that were absent
} PgsinkChanged;
