"""Types, DDL and the config, on a PostgreSQL source."""

import pytest

from capture import FILLED, PARTITIONED, PASSING_PARTITION, Capture, source_database
from harness import wait_until

OWN_TYPES = """CREATE TYPE mood AS ENUM ('sad', 'a "b", c'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE > 0); CREATE DOMAIN prices AS price[];"""
VALUES = {
    "bool": ["t", "f"], "int2": ["-32768"], "int4": ["-2147483648"], "int8": [str(-2**63)],
    "float4": ["0.1", "NaN", "-0"], "float8": ["0.30000000000000004", "-Infinity", "5e-324"],
    "numeric": ["1.10", "NaN", "1e200", "0.000"], "numeric(5,2)": ["-1.50"], "money": ["-12.34"],
    "text": ["", "é\t\\\n😀"], "varchar(3)": ["a "], "char(3)": ["a"], '"char"': ["x"],
    "name": ["n"], "bytea": ["\\x00ff", ""], "date": ["2024-03-04", "0044-03-15 BC", "infinity"],
    "timestamp": ["2024-03-04 01:02:03.000004", "20000-01-01", "0001-01-01 BC"],
    "timestamptz": ["1890-03-04 01:02:03+05", "-infinity", "0044-03-15 12:00+00 BC"],
    "timestamptz(0)": ["2024-03-04 01:02:03+05"], "time": ["24:00"], "timetz": ["01:02+03:04"],
    "interval": ["-1 year 2 days -03:00", "-1 day -1 hour"], "uuid": ["0" * 31 + "a"],
    "json": ['{"a": 1,  "a": 2}'], "jsonb": ['{"a": [1.10, 1e400, "é"]}', '"x"', "null", "1.0"],
    "jsonpath": ["$.a[*]"], "xml": ["text <b/>"], "inet": ["10.0.0.1"], "cidr": ["10/8"],
    "macaddr": ["01:02:03:04:05:06"], "macaddr8": ["01:02:03:04:05:06:07:08"], "bit(3)": ["101"],
    "varbit": ["1", ""], "point": ["(0.1,0.7)"], "line": ["{1,2,3}"], "lseg": ["(0,0),(1,1)"],
    "box[]": ["{(1,1),(0,0);(2,2),(0,0)}"], "path": ["[(0,0),(1,1)]"], "circle": ["<(0,0),1>"],
    "polygon": ["((0,0),(1,1),(1,0))"], "tsvector": ["a:1 b:2A"], "tsquery": ["a & !b"],
    "int4range": ["[1,5)", "empty"], "tstzmultirange": ["{[2024-03-04,)}"], "oid": ["4294967295"],
    "pg_lsn": ["1/A"], "tid": ["(1,2)"], "xid8": ["5"], "pg_snapshot": ["1:3:2"],
    "regclass": ["pg_class"], "int[]": ["{{1,2},{3,NULL}}", "[0:1]={7,8}", "{}"],
    "text[]": ['{"NULL",NULL,"a,b"}'], "mood": ['a "b", c'], "mood[]": ["[2:3]={sad,NULL}"],
    "pair": ['(1,"x y")', "(,)"], "pair[]": ['{"(1,a)"}'], "price": ["1.50"], "prices": ["{1.5}"],
}
ODD_OUTPUT = {"DateStyle": "SQL, DMY", "IntervalStyle": "sql_standard", "extra_float_digits": "-9",
              "bytea_output": "escape", "TimeZone": "Europe/Amsterdam"}


@pytest.mark.parametrize("target_has_types", [False, True])
def test_every_type_arrives_exact_by_load_and_by_stream(capture, target_has_types):
    source = capture.source
    columns = ", ".join(f"c{n} {name}" for n, name in enumerate(VALUES))
    source.execute(f"{OWN_TYPES} CREATE TABLE t (id serial PRIMARY KEY, {columns})")
    for name, value in ODD_OUTPUT.items():
        source.execute(f"ALTER DATABASE {source.dbname} SET {name} = %s", value)
        capture.db.execute(f"SET {name} = %s", value)
    capture.db.execute("SET xmloption = document; SET array_nulls = off")
    if target_has_types:
        capture.db.execute(OWN_TYPES)
    capture.create()
    for _ in ("load", "stream"):
        for n in range(5):
            source.execute(f"INSERT INTO t VALUES (DEFAULT{', %s' * len(VALUES)})",
                           *[each[n] if n < len(each) else None for each in VALUES.values()])
        capture.after()
    assert capture.differences() == []
    notes = "\n".join(capture.doctor("info"))
    assert ("public.mood[] is carried as text[]" in notes) != target_has_types
    assert ("public.price is carried as numeric(6,2)" in notes) != target_has_types


def test_enum_labels_are_added_and_renamed(capture):
    capture.start(OWN_TYPES + "CREATE TABLE t (id int PRIMARY KEY, v mood)")
    capture.after("ALTER TYPE mood ADD VALUE 'new' BEFORE 'sad'",
                  "INSERT INTO t VALUES (1, 'new'), (2, 'sad')")
    capture.after("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")


@pytest.mark.parametrize("changes", [
    ["ALTER TYPE mood ADD VALUE 'passing'", "UPDATE t SET v = 'passing'",
     "ALTER TYPE mood RENAME VALUE 'passing' TO 'lasting'"],
    ["ALTER TYPE mood RENAME VALUE 'sad' TO 'passing'", "UPDATE t SET v = v",
     "ALTER TYPE mood RENAME VALUE 'passing' TO 'sad'"]], ids=["new", "back"])
def test_an_enum_label_that_is_gone_by_the_next_pass(capture, changes):
    capture.start(OWN_TYPES + "CREATE TABLE t (id int PRIMARY KEY, v mood);"
                  " INSERT INTO t VALUES (1, 'sad')").after(*changes)


@pytest.mark.parametrize("outer, value, ddl", [
    ("(m mood[])", "({sad})", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"),
    ("RANGE (subtype = mood)", "[sad,)", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"),
    ("(p pair)", '("(1,a)")', "ALTER TYPE pair ADD ATTRIBUTE c int")])
def test_a_type_changes_inside_another(capture, outer, value, ddl):
    capture.start(f"{OWN_TYPES} CREATE TYPE wrapper AS {outer}; CREATE TABLE t (id int PRIMARY KEY,"
                  f" v wrapper); INSERT INTO t VALUES (1, '{value}')").after(ddl)


def test_the_two_sides_have_other_encodings(cluster, source_cluster):
    with cluster.database("ENCODING LATIN9 LOCALE 'C' TEMPLATE template0") as db, \
            source_database(source_cluster, "ENCODING WIN1252 LOCALE 'C' TEMPLATE template0") as up:
        capture = Capture(db, up).start(
            "CREATE TABLE t (id text PRIMARY KEY, é jsonb); INSERT INTO t VALUES ('€', '[\"é\"]')")
        capture.after("UPDATE t SET é = '[\"€\"]'; INSERT INTO t VALUES ('ß', NULL)")
        assert capture.differences() == []


@pytest.mark.parametrize("way", ["load", "stream"])
def test_bad_bytes_from_sql_ascii_are_repaired_and_reported(db, source_cluster, way):
    with source_database(source_cluster, "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0") as up:
        up.execute(r"""CREATE TABLE t (id text PRIMARY KEY, v text, list text[], doc jsonb);
            CREATE TABLE keyless (v text); ALTER TABLE keyless REPLICA IDENTITY FULL;
            DO $$ BEGIN EXECUTE E'CREATE TABLE caf\xe9 (id int PRIMARY KEY)'; END $$""")
        rules = {"filters": [{"column": "v", "op": "like", "value": "caf%"}],
                 "extra_fields": {"tag": "${row.v}!"}}
        capture = Capture(db, up).create({"public.*": {}, "t": rules})
        if way == "stream":
            capture.sync()
        up.execute(r"""INSERT INTO t VALUES ('bad', E'caf\xe9', E'{\xff}', E'["\xe9"]'),
            ('good', 'café', NULL, NULL), ('filtered', E'\xe9', NULL, NULL),
            (E'm\xfcller', 'cafe', NULL, NULL), (E'm\xf6ller', 'cafe', NULL, NULL);
            INSERT INTO keyless VALUES (E'\xe9'), (E'\xe8'), (E'\xe9')""")
        capture.sync()
        assert capture.rows(columns="id, tag, list[1], doc ->> 0") == [
            "(bad,caf\ufffd!,\ufffd,\ufffd)", "(good,café!,,)", "(m\uf7f6ller,cafe!,,)",
            "(m\uf7fcller,cafe!,,)"]
        warnings = "\n".join(notice.message for notice in db.notices)
        assert 'table "t" of server "up": 0 row(s) refused, 3 repaired' in warnings
        assert "public.caf\ufffd is left out" in warnings
        entries = ("SELECT row_key, row_data ->> 'v' FROM up.pgsink_quarantine"
                   " WHERE repaired AND table_name = 't' ORDER BY row_key COLLATE \"C\"")
        assert db.rows(entries) == [("\\x6df66c6c6572", "cafe"), ("\\x6dfc6c6c6572", "cafe"),
                                    ("bad", "\\x636166e9")]
        assert (capture.differences(), capture.call("backfill")) == ([], 0)

        up.execute(r"""UPDATE t SET v = 'café', list = NULL, doc = NULL WHERE id = 'bad';
            DELETE FROM t WHERE id = E'm\xfcller'; DELETE FROM keyless WHERE v = E'\xe9'""")
        capture.sync()
        assert db.rows(entries) == [("\\x6df66c6c6572", "cafe")]
        assert capture.rows("keyless", "v") == ["(\ufffd)"]
        assert capture.differences() == []
        capture.after("TRUNCATE t, keyless")
        assert db.rows("TABLE up.pgsink_quarantine") == []


@pytest.mark.parametrize("column", ["n int", "n int DEFAULT 5", "n float8 DEFAULT random()"])
def test_a_new_column_follows_with_the_values_of_old_rows(capture, column):
    with capture.start(FILLED).following():
        capture.source.execute("INSERT INTO t VALUES (3, 'c')")
        capture.converge()
        capture.source.execute(f"INSERT INTO t VALUES (4, 'd'); ALTER TABLE t ADD {column};"
                               " INSERT INTO t VALUES (5, 'e', 7)")
        capture.converge()
        assert capture.status().pass_errors_total == 0


def test_a_plain_new_column_costs_no_comparison(capture):
    capture.start(FILLED).db.execute("UPDATE up.t SET v = 'by hand' WHERE id = 1")
    capture.source.execute("UPDATE t SET v = 'c' WHERE id = 2; ALTER TABLE t ADD n int")
    assert capture.sync() == 1


@pytest.mark.parametrize("ddl", [
    "ALTER TABLE t ALTER v TYPE text USING upper(v)",
    "ALTER TABLE t ADD a int; UPDATE t SET a = 1; ALTER TABLE t RENAME a TO b",
    "ALTER TABLE t ADD a int; UPDATE t SET a = 1; ALTER TABLE t DROP a, ADD a int"])
def test_ddl_that_the_stream_does_not_tell(capture, ddl):
    capture.start(FILLED).after(ddl)


def test_a_rewrite_that_commits_while_the_catalogs_are_read(capture):
    altering = capture.start(FILLED).source.another()
    altering.execute("BEGIN; ALTER TABLE t ALTER v TYPE text USING upper(v); LOCK pg_enum")
    sync = capture.db.start("SELECT pgsink_sync('up')")
    wait_until(lambda: altering.rows("SELECT FROM pg_locks WHERE NOT granted"))
    altering.execute("COMMIT")
    sync.result()
    capture.after()


def test_a_partitioned_table_is_one_table_through_all_maintenance(capture):
    capture.start(PARTITIONED).check()
    capture.after("UPDATE t SET id = 12 WHERE id = 1", "UPDATE t SET v = 'c'")
    capture.after("CREATE TABLE more PARTITION OF t FOR VALUES FROM (20) TO (30)",
                  "INSERT INTO t VALUES (21, 'd'), (2, 'e')")
    capture.after("CREATE TABLE late (LIKE t); INSERT INTO late VALUES (31, 'f')",
                  "ALTER TABLE t ATTACH PARTITION late FOR VALUES FROM (30) TO (40)")
    capture.after("ALTER TABLE t DETACH PARTITION high")
    capture.after("TRUNCATE low")
    capture.after("TRUNCATE t")


@pytest.mark.parametrize("parent", ["t", "middle"])
@pytest.mark.parametrize("leaving", ["ALTER TABLE {} DETACH PARTITION guest", "DROP TABLE guest"])
def test_a_partition_that_comes_and_goes_between_two_passes(capture, parent, leaving):
    capture.start(PARTITIONED + "; CREATE TABLE middle PARTITION OF t FOR VALUES FROM (50) TO (99)"
                  " PARTITION BY RANGE (id)")
    capture.after(f"CREATE TABLE guest PARTITION OF {parent} DEFAULT",
                  "INSERT INTO t VALUES (2, 'stays')",
                  f"INSERT INTO t VALUES ({30 if parent == 't' else 60}, 'leaves')",
                  leaving.format(parent))


def test_a_captured_table_that_is_a_partition_of_another_for_a_while(capture):
    capture.start(PARTITIONED + "; CREATE TABLE u (id int PRIMARY KEY, v text)", ["t", "u"])
    capture.after("ALTER TABLE t ATTACH PARTITION u DEFAULT", "INSERT INTO u VALUES (30, 'c')",
                  "ALTER TABLE t DETACH PARTITION u")
    capture.check("u")


@pytest.mark.parametrize("ddl, holder", [(FILLED, "t"), (PARTITIONED, "low")])
def test_a_key_changes_while_the_replica_identity_is_another_index(capture, ddl, holder):
    capture.start(f"{ddl}; ALTER TABLE t ALTER v SET NOT NULL;"
                  f" CREATE UNIQUE INDEX i ON {holder} (v)")
    capture.after(f"ALTER TABLE {holder} REPLICA IDENTITY USING INDEX i",
                  "UPDATE t SET id = 5 WHERE id = 1",
                  f"ALTER TABLE {holder} REPLICA IDENTITY DEFAULT")


def test_a_follower_notices_a_partition_that_came_and_went(capture):
    with capture.start(PARTITIONED, interval="1h").following():
        capture.source.execute("DELETE FROM t WHERE id = 1")
        capture.converge()
        capture.source.execute(PASSING_PARTITION)
        capture.converge()
        assert capture.status().pass_errors_total == 0


def test_changes_to_known_partitions_cost_no_comparison(capture):
    capture.start(PARTITIONED + "; CREATE TABLE u (id int PRIMARY KEY)", ["t", "u"])
    capture.db.execute("UPDATE up.t SET v = 'by hand' WHERE id = 1")
    capture.source.execute("TRUNCATE u; INSERT INTO t VALUES (2, 'c'), (12, 'd');"
                           " INSERT INTO u VALUES (1); DELETE FROM t WHERE id = 11")
    assert capture.sync() == 4


def test_a_load_leaves_out_a_partition_that_is_newer_than_its_snapshot(capture):
    capture.source.execute(PARTITIONED + "; CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a"
                           " VALUES (1)")
    capture.source.execute("CREATE TABLE guest (LIKE t); INSERT INTO guest VALUES (30)")
    capture.create(["a", "t"]).db.execute("SELECT pgsink_migrate('up')")
    capture.db.execute("ALTER TABLE up.a ADD CHECK (pg_advisory_xact_lock(7) IS NOT NULL)")
    holder = capture.db.another()
    holder.execute("SELECT pg_advisory_lock(7)")
    load = capture.db.start("SELECT pgsink_sync('up')")
    holder.wait_until_blocked(capture.db)
    capture.source.execute("ALTER TABLE t ATTACH PARTITION guest DEFAULT")
    holder.close()
    load.result()
    capture.after("ALTER TABLE t DETACH PARTITION guest")


def test_a_generated_column_is_never_stale(capture):
    capture.source.execute(FILLED + "; ALTER TABLE t ADD n int GENERATED ALWAYS AS (length(v))"
                           " STORED, ADD w int")
    capture.create().sync()
    if any("left out" in note for note in capture.doctor("info")):
        capture.db.execute("ALTER TABLE up.t ADD n int GENERATED ALWAYS AS (length(v)) STORED")
    capture.after("UPDATE t SET v = 'longer', w = 1; INSERT INTO t VALUES (3, 'cc')",
                  columns="id, v, n, w")


def test_a_mistyped_exclusion_stops_the_load(capture):
    capture.source.execute("CREATE TABLE t (id int PRIMARY KEY, secret text, total int,"
                           " totals int GENERATED ALWAYS AS (total) STORED)")
    rules = {"exclude_columns": ["secrte", "totals"]}
    capture.create()
    for config in {"defaults": rules, "tables": {"t": {}}}, {"tables": {"t": rules}}:
        capture.db.alter_server(capture.name, config=config)
        assert capture.error().hint.startswith('Did you mean "secret"?')
    assert capture.made_on_source() == ([], [])


def test_columns_extra_fields_and_filters(capture):
    capture.source.execute('CREATE SCHEMA "A b"; CREATE TABLE "A b"."T\'s" (id int PRIMARY KEY,'
                           " v text, n int, at timestamptz)")
    rules = {"target": "t", "exclude_columns": ["n", "at"], "extra_fields": {"tag": "x${row.v}"},
             "filters": [{"column": "n", "op": "gt", "value": 1.5},
                         {"column": "v", "op": "like", "value": "A%"},
                         {"column": "at", "op": "gte", "value": "2024-01-01"}]}
    table = '"A b"."T\'s"'
    capture.source.execute(f"INSERT INTO {table} VALUES (1, 'a', 2, now()), (2, 'a', 1, now()),"
                           " (3, 'b', 2, now()), (4, 'a', 2, '2020-01-01'), (5, 'a', NULL, now())")
    capture.create({"A b.T's": rules})
    assert capture.differences() == [("t", 1, 0, 0)]
    capture.sync()
    assert capture.rows() == ["(1,a,xa)"]
    capture.source.execute(f"UPDATE {table} SET n = 3 - n, v = v || 'b'")
    capture.sync()
    assert capture.rows() == ["(2,ab,xab)"]
    assert capture.differences() == []


def test_names_fold_their_ascii_letters_only(capture):
    capture.start('''CREATE SCHEMA "Ä"; CREATE TABLE "Ä"."Übung" ("Größe" int PRIMARY KEY);
        CREATE TABLE "Ä"."übung" (LIKE "Ä"."Übung"); INSERT INTO "Ä"."Übung" VALUES (1)''',
                  ["Ä.ÜBUNG"])
    capture.source.execute('INSERT INTO "Ä"."Übung" VALUES (2)')
    capture.sync()
    assert capture.rows('"Übung"') == ["(1)", "(2)"]


def test_adding_a_table_loads_just_that_table(capture):
    capture.start(FILLED + "; CREATE TABLE u AS TABLE t; ALTER TABLE u ADD PRIMARY KEY (id)")
    capture.db.execute("UPDATE up.t SET v = 'by hand' WHERE id = 1")
    capture.source.execute("INSERT INTO t VALUES (3, 'c'); INSERT INTO u VALUES (3, 'c')")
    capture.db.alter_server("up", config={"tables": {"t": {}, "u": {}}})
    assert capture.after(table="u") == 4
    assert capture.differences() == [("t", 0, 1, 0)]

    capture.db.alter_server("up", config={"tables": {"u": {}}})
    capture.after("DELETE FROM t WHERE id = 2; DELETE FROM u", table="u")
    assert capture.source.column("SELECT tablename::text FROM pg_publication_tables") == ["u"]
    capture.db.alter_server("up", config={"tables": {"t": {}, "u": {}}})
    capture.after()


@pytest.mark.parametrize("away", [
    {"config": {"tables": {"t": {"target": "other"}}}}, {"instance": "west"}])
def test_a_copy_that_the_options_return_to_catches_up(capture, away):
    home = {"config": {"tables": {"t": {}}}, "instance": "east"}
    capture.start(FILLED, instance="east").db.alter_server("up", **away)
    capture.source.execute("UPDATE t SET v = 'meanwhile'")
    capture.sync()
    capture.db.alter_server("up", **home)
    capture.sync()
    assert capture.differences() == []


def test_an_extension_type_is_kept_but_for_a_key(capture):
    capture.db.execute("CREATE EXTENSION ltree")
    capture.start("CREATE EXTENSION ltree; CREATE TABLE t (id ltree PRIMARY KEY, v ltree);"
                  " INSERT INTO t VALUES ('a.b', 'c.d')")
    capture.after("UPDATE t SET v = 'e'")
    assert capture.differences() == []
    assert capture.rows(columns="pg_typeof(id), pg_typeof(v)") == ["(text,ltree)"]
