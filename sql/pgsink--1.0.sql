\echo Use "CREATE EXTENSION pgsink" to load this file. \quit

CREATE FUNCTION pgsink_validator(text[], oid) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION pgsink_handler() RETURNS fdw_handler
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FOREIGN DATA WRAPPER pgsink HANDLER pgsink_handler VALIDATOR pgsink_validator;
