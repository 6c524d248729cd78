\echo Use "ALTER EXTENSION pgsink UPDATE" to load this file. \quit
