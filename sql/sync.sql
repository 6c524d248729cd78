CREATE EXTENSION pgsink;
\getenv folder PG_ABS_BUILDDIR
\set file :folder '/shop.db'
\! sqlite3 "$PG_ABS_BUILDDIR/shop.db" "PRAGMA journal_mode = WAL; CREATE TABLE orders (id INTEGER PRIMARY KEY, placed DATETIME, paid BOOLEAN, quantity INTEGER, notes JSON); INSERT INTO orders VALUES (1, '2026-03-01 12:00:00-04:00', 1, 2, '[1]'), (2, 'soon', 0, 1, 'call first'), (3, NULL, 0, 'n/a', NULL)"
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE SERVER shop FOREIGN DATA WRAPPER pgsink OPTIONS (kind 'sqlite', database :'file');

-- Looking changes nothing.
SELECT count(*) FROM pgsink_doctor('shop') WHERE severity <> 'info';
SELECT table_name, action FROM pgsink_migrate('shop', dry_run => true) WHERE table_name = 'orders';
SELECT to_regnamespace('shop');

-- One row arrives clean, one is repaired and one is refused.
SELECT pgsink_sync('shop');
\d shop.orders
SELECT * FROM shop.orders ORDER BY id;
SELECT table_name, row_key, repaired, row_data FROM shop.pgsink_quarantine ORDER BY row_key;
SELECT server, table_name, class, rows_refused, rows_repaired FROM pgsink_table_status;
SELECT server, state, pid, last_error FROM pgsink_status;
SELECT pgsink_sync(), pgsink_sync('shop', quick => true), pgsink_backfill('shop');

-- An update, a delete, a mended row and a new column.
\! sqlite3 "$PG_ABS_BUILDDIR/shop.db" "UPDATE orders SET paid = 1, placed = '2026-03-02' WHERE id = 2; DELETE FROM orders WHERE id = 1; UPDATE orders SET quantity = 5 WHERE id = 3; ALTER TABLE orders ADD COLUMN total REAL DEFAULT 9.5"
SELECT * FROM pgsink_migrate('shop');
SELECT pgsink_sync('shop', tables => '{orders}');
SELECT * FROM shop.orders ORDER BY id;
SELECT count(*) FROM shop.pgsink_quarantine;

-- Edits to the target.
DELETE FROM shop.orders WHERE id = 2;
UPDATE shop.orders SET total = 0;
INSERT INTO shop.orders (id) VALUES (9);
SELECT * FROM pgsink_verify('shop', repair => true);
SELECT * FROM pgsink_verify('shop');

-- Stopping and starting again.
\set VERBOSITY sqlstate
SELECT pgsink_stop('shop');
SELECT state FROM pgsink_status;
SELECT pgsink_sync('shop');
SELECT pgsink_reload('shop');
SELECT pgsink_sync('absent');

-- The tables outlive the extension.
SET client_min_messages = warning;
DROP EXTENSION pgsink CASCADE;
SELECT count(*) FROM shop.orders;
