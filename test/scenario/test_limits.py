"""Large input works up to the stated limits, and is refused clearly past them."""


def test_a_value_of_many_megabytes_arrives_and_changes(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, text TEXT, blob BLOB); INSERT INTO t"
                   " VALUES (1, printf('%.*c', 20000000, 'x'), randomblob(3000000)), (2, '', x'')")
    mirror.converge()
    sqlite.execute("UPDATE t SET text = text || 'y' WHERE id = 1")
    assert mirror.converge() == 1


def test_values_of_every_size_around_the_toast_thresholds(mirror, sqlite):
    sqlite.execute("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, dense BLOB, loose TEXT, j JSON);
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 + i / 40 FROM n WHERE i < 20000)
        INSERT INTO t SELECT i, randomblob(i), printf('%.*c', i, 'x'),
                             json_array(hex(randomblob(i))) FROM n""")
    mirror.converge()
    assert mirror.verify() == {}


def test_a_value_past_the_limit_is_refused_and_the_rest_lands(mirror, sqlite):
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, b BLOB);"
                   " INSERT INTO t VALUES (1, x'01'), (2, zeroblob(257 * 1024 * 1024))")
    assert mirror.sync() == 1
    assert mirror.db.rows("SELECT row_key, repaired FROM copy.pgsink_quarantine") == [("2", False)]


def wide_table(sqlite, count, declared, value):
    columns = ", ".join(f"c{number} {declared}" for number in range(count))
    sqlite.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {columns});"
                   " INSERT INTO t (id) VALUES (1);"
                   f" INSERT INTO t VALUES (2{f', {value}' * count})")


def test_hundreds_of_columns(mirror, sqlite):
    wide_table(sqlite, 300, "TEXT", "hex(randomblob(100))")
    mirror.converge()
    sqlite.execute("UPDATE t SET c299 = 'last'")
    assert mirror.converge() == 2


def test_a_row_too_wide_for_a_page_is_refused(mirror, sqlite):
    wide_table(sqlite, 1400, "INTEGER", "1")
    assert mirror.sync() == 1
    assert [(row.row_key, row.repaired) for row in mirror.quarantine()] == [("2", False)]


def test_too_many_columns_are_an_error(mirror, sqlite):
    wide_table(sqlite, 1600, "INTEGER", "1")
    assert "1500" in mirror.error().text


def test_too_large_a_config_is_an_error(mirror, db):
    config = "# padding\n" * 110_000
    assert db.error("ALTER SERVER copy OPTIONS (config %s)", config).sqlstate == "54000"


def test_names_that_postgres_cannot_take_get_a_stable_rename(mirror, sqlite):
    long = "n" * 70
    sqlite.execute(f"""
        CREATE TABLE {long}a (xmin INTEGER PRIMARY KEY, {long}a TEXT, {long}b TEXT);
        CREATE TABLE {long}b (id INTEGER PRIMARY KEY);
        CREATE TABLE pgsink_quarantine (id INTEGER PRIMARY KEY);
        CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE t_pkey (id INTEGER PRIMARY KEY);
        INSERT INTO {long}a VALUES (1, 'a', 'b'); INSERT INTO {long}b VALUES (1);
        INSERT INTO pgsink_quarantine VALUES (1); INSERT INTO t_pkey VALUES (1)""")
    assert mirror.sync() == 4
    assert mirror.migrate() == []
    assert mirror.sync() == 0
    assert mirror.verify() == {}
