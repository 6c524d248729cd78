// What a store says of its session and its types. This is C, so that the shim can fill it in.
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
} PgsinkSession;

typedef struct PgsinkType {
  uint32_t oid;
  int32_t typmod;
  uint32_t base_oid;  // beneath any domains
  int32_t base_typmod;
  int16_t length;  // -1 for a varlena
  bool by_value;
} PgsinkType;
