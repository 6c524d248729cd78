"""Large loads build their pages themselves, so PostgreSQL's own checks must accept them."""

import random
import subprocess

import pytest

from harness import wait_until
from harness.installation import SERVER_USER, as_user
from replica import Replica

ROWS = 120_000  # three levels of index under a long instance name


@pytest.fixture
def source(sqlite):
    noise = random.Random(1)
    sqlite.execute(f"""
        CREATE TABLE numbered(id INTEGER PRIMARY KEY, a TEXT, b BLOB, j JSON, at DATETIME);
        CREATE TABLE named(k TEXT PRIMARY KEY, a TEXT, rank INT);
        CREATE TABLE bare(id INTEGER PRIMARY KEY);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
        INSERT INTO bare SELECT i * 3 - 1000 FROM n;
        INSERT INTO numbered(id, a, at)
          SELECT id, 'row ' || id, 1700000000 + id FROM bare LIMIT 6000;
        INSERT INTO named(k, a) SELECT 'key ' || (id * 7919 % 100003), a FROM numbered""")
    with sqlite.connect() as connection:
        connection.execute("BEGIN")
        for row in range(300):
            size = noise.choice([100, 1000, 1990, 2100, 9000, 70_000]) + noise.randrange(30)
            text = noise.randbytes(size // 2).hex() if row % 2 else "word " * (size // 5)
            connection.execute(
                "UPDATE numbered SET a = ?, b = ?, j = json_array(?) WHERE id = ?",
                (text, noise.randbytes(noise.choice([0, 900, size])), text[:1500], row * 30 - 997))
        connection.execute("UPDATE named SET a = ? WHERE rowid % 2000 = 0", ["x" * 500_000])
        connection.execute("COMMIT")
    return sqlite


def start(cluster, source, **options):
    db = cluster.connect()
    db.execute("CREATE EXTENSION pgsink")
    return Replica(db, source.path, "copy", kind="sqlite", instance="i" * 60, **options)


def assert_sound(replica):
    replica.db.check_pages()
    assert replica.verify() == {}


def builds_pages(replica, table):
    """Runs a pass. A page that is built by hand goes to the WAL whole."""
    db = replica.db
    db.execute("CREATE EXTENSION IF NOT EXISTS pg_walinspect")
    first = db.value("SELECT pg_current_wal_insert_lsn()")
    assert replica.sync(tables=[table]) > 0
    return db.value(
        "SELECT count(*) > 0 FROM pg_get_wal_records_info(%s, pg_current_wal_flush_lsn())"
        " WHERE record_type = 'FPI' AND block_ref ~ ('/' || pg_relation_filenode(%s) || ' fork')",
        first, replica.oracle.relation(table))


def add_rows(source, table="numbered", count=3000):
    """Some of them are stored out of line."""
    key = {"numbered": "coalesce((SELECT max(id) FROM numbered), 0) + i",
           "named": "hex(randomblob(8))"}[table]
    source.execute(f"""
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count})
        INSERT INTO {table}({"id" if table == "numbered" else "k"}, a)
        SELECT {key}, hex(randomblob(iif(i % 20, 40, 5000))) FROM n""")


@pytest.mark.parametrize("settings", [
    {}, {"wal_level": "minimal", "max_wal_senders": 0}], ids=["replica", "minimal"])
def test_survives_a_crash_and_takes_later_writes(new_cluster, source, settings):
    cluster = new_cluster(settings)
    cluster.stop()
    checksums = [cluster.program("pg_checksums"), "--no-sync", "--pgdata", cluster.data]
    subprocess.run([*checksums, "--enable"], capture_output=True, **as_user(SERVER_USER))
    cluster.start()
    replica = start(cluster, source)
    assert replica.db.value("SHOW data_checksums") == "on"
    assert replica.sync() == ROWS + 12_000

    files = replica.db.column(
        "SELECT pg_relation_filepath(oid) FROM pg_class WHERE oid > 16383"
        " AND relname ~ '^(numbered|bare)' AND current_setting('wal_level') <> 'minimal'")
    cluster.kill()
    for file in files:  # as if the power had failed before they were synced
        (cluster.data / file).write_bytes(b"")
    cluster.start()
    replica.use(cluster.connect())
    assert_sound(replica)

    source.execute("UPDATE numbered SET a = a || '!' WHERE id % 7 = 0;"
                   "DELETE FROM bare WHERE id % 50 = 0;"
                   "INSERT OR IGNORE INTO bare SELECT id + 1 FROM bare WHERE id % 40 = 0")
    replica.converge()
    replica.db.execute("VACUUM")
    assert_sound(replica)


def test_leaves_an_existing_table_empty_when_rolled_back(new_cluster, source):
    narrow_key = {"tables": {"bare": {"types": {"id": "integer"}}}}
    replica = start(new_cluster(), source, config=narrow_key)
    replica.migrate()
    replica.db.execute("CREATE INDEX ON copy.numbered (id DESC); BEGIN")
    replica.sync()
    replica.db.execute("ROLLBACK")
    assert [replica.count(table) for table in replica.tables()] == [0, 0, 0]
    replica.sync()
    assert_sound(replica)
    with replica.rewrites(0):
        assert replica.sync() == 0


def test_appended_pages_survive_a_crash(new_cluster, source):
    cluster = new_cluster({"wal_consistency_checking": "all"})
    replica = start(cluster, source)
    replica.sync()
    replica.db.execute("CREATE INDEX ON copy.numbered (left(a, 9)) WHERE id % 2 = 0; CHECKPOINT")
    # A look-up marks a deleted row's index entry, and the WAL does not hear of it.
    gone = replica.db.value("SELECT max(id) - 3 FROM copy.numbered")
    add_rows(source, count=1)
    source.execute(f"DELETE FROM numbered WHERE id = {gone}")
    replica.sync()
    assert replica.count("numbered", f"pgsink_instance = '{'i' * 60}' AND id = {gone}") == 0
    add_rows(source)
    assert replica.sync() == 3000
    add_rows(source, "named")
    assert replica.sync() == 3000
    cluster.kill()
    cluster.start()
    replica.use(cluster.connect())
    assert_sound(replica)


@pytest.mark.server_store("only the server builds pages")
def test_a_standby_replays_built_pages(new_cluster, source):
    primary = new_cluster({"wal_consistency_checking": "all", "autovacuum": "off"})
    standby = new_cluster(primary=primary)
    source.execute("DELETE FROM bare WHERE id > 30000")
    replica = start(primary, source)
    for table in ("numbered", "named", "bare"):
        assert builds_pages(replica, table)
    for table in ("numbered", "named"):
        add_rows(source, table, 1000)
        assert builds_pages(replica, table)
    # These records change the built pages, and each is checked against the primary's result.
    source.execute("UPDATE numbered SET a = a || '!' WHERE id % 70 = 0;"
                   "DELETE FROM named WHERE rowid % 50 = 0;"
                   "INSERT INTO bare SELECT id + 1 FROM bare WHERE id % 40 = 0")
    replica.sync()
    replica.db.execute("VACUUM copy.numbered, copy.named")
    end = replica.db.value("SELECT pg_current_wal_flush_lsn()")

    copy = standby.connect()
    wait_until(lambda: copy.value("SELECT pg_last_wal_replay_lsn() >= %s", end), timeout=120)
    assert copy.value("SELECT pg_promote()")
    replica.use(copy)
    replica.check()
    assert_sound(replica)


@pytest.mark.server_store("only the server builds pages")
def test_instances_append_to_one_table_at_once(new_cluster, source):
    first = start(new_cluster(), source, schema="fleet")
    fleet = [first, *(Replica(first.db.another(), source.path, name, kind="sqlite", schema="fleet",
                              instance=name, batch_size=1000) for name in "az")]
    for replica in fleet:
        replica.sync(tables=["numbered"])
    add_rows(source, count=20_000)
    assert builds_pages(first, "numbered")
    add_rows(source, count=20_000)
    passes = [one.db.start(*one.statement("sync", tables=["numbered"])) for one in fleet]
    with first.db.another() as cleaner:
        while not all(one.done() for one in passes):
            cleaner.execute("VACUUM fleet.numbered")
    assert not any(one.exception() for one in passes)
    first.db.check_pages()
    assert [replica.verify(tables=["numbered"]) for replica in fleet] == [{}] * 3


def test_uses_freed_space_before_it_appends(new_cluster, source):
    replica = start(new_cluster(), source)
    add_rows(source, "named", 10_000)
    replica.sync()
    size = "SELECT pg_table_size('copy.named')"
    before = replica.db.value(size)
    for _ in range(3):
        source.execute("DELETE FROM named WHERE k NOT LIKE 'key%'")
        replica.sync()
        replica.db.execute("VACUUM (TRUNCATE false, INDEX_CLEANUP on) copy.named")
        add_rows(source, "named", 10_000)
        replica.sync()
    assert replica.db.value(size) < before * 1.3


def test_indexes_keys_whose_bytes_sort_otherwise_than_their_collation(new_cluster, source):
    replica = start(new_cluster(), source)
    collation = replica.db.column("SELECT collname FROM pg_collation WHERE collname = 'en-x-icu'")
    if not collation:
        pytest.skip("this PostgreSQL has no ICU")
    source.execute("UPDATE named SET k = upper(k) WHERE rowid % 2")
    replica.migrate()
    replica.db.execute('ALTER TABLE copy.named ALTER k TYPE text COLLATE "en-x-icu"')
    replica.sync()
    assert_sound(replica)


@pytest.fixture
def migrated(expendable_cluster, source):
    with expendable_cluster.database() as db:
        replica = Replica(db, source.path, "copy", kind="sqlite", config={"tables": {
            "named": {"class": "append_only", "cursor": "rank", "deletes": "mirror"}}})
        replica.migrate()
        yield replica


INDEXED = ["a", "a DESC", "n", "n DESC, a", "yes, day DESC, at", "rare", "wide, n", "at DESC, id"]


@pytest.mark.parametrize("seed, settings, update", [
    (1, "", ""),
    (2, "ALTER TABLE copy.t ALTER a TYPE text COLLATE \"en-x-icu\", ALTER n TYPE int",
     "DELETE FROM copy.t WHERE id % 5 = 0"),
    (3, "SET maintenance_work_mem = '1MB'", ""),
    (4, "ALTER TABLE copy.t SET (fillfactor = 50)", "UPDATE copy.t SET n = 1 WHERE id % 9 = 0")],
    ids=["plain", "another collation and dead rows", "little memory", "chains of updates"])
def test_sorted_indexes_agree_with_postgresqls_own(db, sqlite, seed, settings, update):
    if "icu" in settings and not db.rows("SELECT FROM pg_collation WHERE collname = 'en-x-icu'"):
        pytest.skip("this PostgreSQL has no ICU")
    noise = random.Random(seed)
    sqlite.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, n INT, yes BOOLEAN, day DATE,"
                   " at DATETIME, rare TEXT, wide TEXT)")
    texts = ["".join(noise.choices("aAbB_ -é1", k=noise.randrange(14))) for _ in range(3000)]

    def maybe(value):
        return None if noise.random() < 0.1 else value

    with sqlite.connect() as connection:
        connection.execute("BEGIN")
        connection.executemany("INSERT INTO t VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", [
            (maybe(noise.choice(texts)), maybe(noise.randint(-50, 50) ** 5), maybe(row % 3 == 0),
             maybe(f"{noise.randint(1990, 2010)}-01-01"),
             maybe(f"{noise.randint(1990, 2010)}-01-01 00:00:{row % 60:02}"),
             "rare" if row % 9000 == 0 else None, noise.choice("xyz") * noise.randrange(470))
            for row in range(20_000)])
        connection.execute("COMMIT")
    replica = Replica(db, sqlite.path, "copy", kind="sqlite")
    replica.migrate()
    db.execute(f"{settings};")
    replica.sync()
    db.execute(f"{update};")
    sqlite.execute(";".join(f"CREATE INDEX i{n} ON t ({columns})"
                            for n, columns in enumerate(INDEXED)))
    replica.migrate()
    db.check_pages()

    def through_indexes():
        db.execute("SET enable_sort = off; SET enable_incremental_sort = off")
        queries = [f"SELECT ({columns.replace(' DESC', '')})::text k FROM copy.t ORDER BY {columns}"
                   for columns in INDEXED]
        assert not any("Sort" in str(db.rows(f"EXPLAIN {query}")) for query in queries)
        return [db.column(query) for query in queries]

    size = "SELECT pg_indexes_size('copy.t')"
    ours, our_size = through_indexes(), db.value(size)
    db.execute("REINDEX TABLE copy.t")
    assert through_indexes() == ours
    assert our_size < 1.1 * db.value(size)


def test_appends_under_a_key_with_included_columns(migrated, source):
    migrated.db.execute("ALTER TABLE copy.numbered DROP CONSTRAINT numbered_pkey, ADD mine int,"
                        " ADD PRIMARY KEY (id) INCLUDE (at, mine)")
    migrated.sync()
    add_rows(source)
    assert migrated.sync() == 3000
    assert_sound(migrated)


def test_a_trigger_on_the_quarantine_finds_the_rows_loaded_before(migrated, source):
    source.execute("UPDATE numbered SET at = 'soon' WHERE id = -997")
    migrated.db.execute("CREATE TABLE public.seen (n int)")
    migrated.db.add_trigger(
        "copy.pgsink_quarantine",
        "INSERT INTO public.seen SELECT count(*) FROM copy.named WHERE k > ''", "AFTER INSERT")
    migrated.sync()
    assert migrated.db.column("TABLE public.seen") == [6000]


def test_a_policy_finds_the_rows_loaded_before(migrated):
    migrated.sync(tables=["bare"])
    role = migrated.db.cluster.unique_name("role")
    migrated.db.execute(f"""
        CREATE ROLE {role}; GRANT USAGE ON SCHEMA copy TO {role};
        GRANT SELECT ON copy.named TO {role};
        ALTER TABLE copy.bare OWNER TO {role}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY p ON copy.bare USING (EXISTS (SELECT FROM copy.named WHERE k > ''))""")
    assert migrated.call("backfill", tables=["bare", "named"]) == 6000


def test_few_or_unchanged_rows_take_no_new_pages(migrated, source):
    migrated.sync()
    pages = "SELECT pg_relation_size('copy.named') / 8192"
    before = migrated.db.value(pages)
    for number in range(10):
        source.execute(f"""
            REPLACE INTO named SELECT * FROM named WHERE k LIKE 'key 1%';
            INSERT INTO named(k, a) VALUES ('large {number}', hex(zeroblob(150000)))""")
        assert migrated.sync(quick=True) == 1
    assert migrated.db.value(pages) <= before + 3


@pytest.mark.server_store("only the server builds pages")
def test_the_setting_turns_built_pages_off(migrated, source):
    source.execute("DELETE FROM bare")
    migrated.db.execute("SET pgsink.direct_pages = off")
    assert not builds_pages(migrated, "numbered")
    add_rows(source)
    assert not builds_pages(migrated, "numbered")
    # From 16 on, PostgreSQL's own functions leave spare pages, which a later batch fills first.
    migrated.db.execute("RESET pgsink.direct_pages; TRUNCATE copy.numbered")
    assert builds_pages(migrated, "numbered")
    migrated.converge()
    assert_sound(migrated)


@pytest.mark.parametrize("definition", [
    "CREATE DOMAIN checked AS bigint CHECK (public.is_known(VALUE));"
    " ALTER TABLE copy.bare ALTER id TYPE checked",
    "ALTER TABLE copy.bare ADD CHECK (public.is_known(id))",
    "CREATE INDEX ON copy.bare (id) WHERE public.is_known(id)"], ids=["domain", "check", "index"])
def test_user_code_that_reads_the_table_during_its_load(migrated, source, definition):
    source.execute("DELETE FROM bare WHERE id > 90000")
    migrated.db.execute(f"""
        CREATE FUNCTION public.is_known(wanted bigint) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
          IF wanted = 86000 THEN PERFORM FROM copy.bare WHERE id = -997; END IF;
          RETURN true;
        END $$ {"IMMUTABLE" if "INDEX" in definition else ""}; {definition}""")
    assert not builds_pages(migrated, "bare")
    assert migrated.verify(tables=["bare"]) == {}
    migrated.db.execute("SET enable_seqscan = off")
    assert migrated.count("bare", "id IN (-997, 86000)") == 2
    migrated.db.check_pages()


@pytest.mark.parametrize("direct_pages", ["on", "off"])
def test_a_load_keeps_serializable_isolation(migrated, direct_pages):
    loader, reader = migrated.db, migrated.db.another()
    loader.execute(f"CREATE TABLE x (n int); SET pgsink.direct_pages = {direct_pages}")
    loader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM x")
    reader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off;"
                   " SELECT FROM copy.numbered WHERE id = 2; INSERT INTO x VALUES (1); COMMIT")
    assert migrated.error(tables=["numbered"]).sqlstate == "40001"
    loader.execute("ROLLBACK")


@pytest.mark.server_store("only the server builds pages")
def test_autovacuum_hears_of_every_toast_chunk(migrated, source):
    db = migrated.db
    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class"
                     " WHERE oid = 'copy.numbered'::regclass")
    for _ in ("load", "append"):
        assert builds_pages(migrated, "numbered")
        db.execute("SELECT pg_stat_force_next_flush()")
        chunks = db.value(f"SELECT count(*) FROM {toast}")
        assert db.value("SELECT pg_stat_get_tuples_inserted(%s::regclass)", toast) == chunks > 0
        add_rows(source)
