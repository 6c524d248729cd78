"""Admission of a PostgreSQL source, encryption and passwords."""

import shutil
import subprocess

import pytest

from capture import PLAIN, SOURCE_SETTINGS, Capture
from harness import Cluster, shared_folder
from harness.installation import SERVER_USER

PASSWORD = "s3cret-word"


def test_every_lack_is_listed_with_its_fix_and_nothing_is_made(db, new_cluster):
    source = new_cluster({"max_replication_slots": 0}, tcp=True).connect()
    source.execute(f"CREATE ROLE reader LOGIN; {PLAIN}; CREATE TABLE keyless (v text)")
    capture = Capture(db, source).create(["t", "keyless", "absent"], user="reader")
    for listing in ["\n".join(capture.doctor()), capture.error().text]:
        for fix in ["wal_level = logical", "max_slot_wal_keep_size = '", "max_replication_slots",
                    "ALTER ROLE reader REPLICATION", "GRANT SELECT ON public.t TO reader",
                    "ALTER TABLE public.t OWNER TO reader", "GRANT CREATE ON DATABASE postgres",
                    "ALTER TABLE public.keyless REPLICA IDENTITY FULL", "public.absent"]:
            assert fix in listing
    source.execute("ALTER SYSTEM SET max_slot_wal_keep_size = 0")
    source.execute("SELECT pg_reload_conf(), pg_sleep(0.1)")
    assert "max_slot_wal_keep_size = 0" in "\n".join(capture.doctor())
    assert capture.made_on_source() == ([], [])


def test_a_member_of_a_providers_replication_role_is_not_told_to_get_the_attribute(db, new_cluster):
    source = new_cluster({**SOURCE_SETTINGS, "max_wal_senders": 0}, tcp=True).connect()
    source.execute(f"{PLAIN}; CREATE ROLE rds_replication; CREATE ROLE app LOGIN;"
                   " GRANT rds_replication TO app; GRANT CREATE ON DATABASE postgres TO app;"
                   " ALTER TABLE t OWNER TO app")
    (lack,) = Capture(db, source).create(user="app").doctor()
    assert "max_wal_senders" in lack


@pytest.mark.parametrize("ddl, culprit", [
    ("CREATE TABLE t (id int)", "public.t"),
    (PLAIN + "; ALTER TABLE t REPLICA IDENTITY NOTHING", "public.t"),
    ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)", "public.t"),
    ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY)", "unlogged"),
    ("CREATE TABLE t (id int) PARTITION BY LIST (id); ALTER TABLE t REPLICA IDENTITY FULL;"
     " CREATE TABLE leaf PARTITION OF t DEFAULT", "public.leaf")])
def test_a_table_that_publishing_would_break_is_refused(capture, ddl, culprit):
    capture.source.execute(f"{ddl}; INSERT INTO t VALUES (1)")
    assert culprit in capture.create().error().text
    assert capture.source.execute("UPDATE t SET id = 2").rowcount == 1


def test_doctor_lists_what_could_be_captured_and_only_listed_tables_are_published(capture):
    capture.start(PLAIN + "; CREATE TABLE keyless AS SELECT 1 AS n; CREATE TABLE whole (n int);"
                  " ALTER TABLE whole REPLICA IDENTITY FULL")
    assert capture.doctor() == capture.doctor("warning") == []
    notes = capture.doctor("info")
    assert "tables that could be captured: public.t, public.whole" in "\n".join(notes)
    assert "is not FULL: public.t |" in "\n".join(notes)
    assert capture.source.execute("UPDATE keyless SET n = 2").rowcount == 1
    assert "postgres_fdw" in capture.db.error("IMPORT FOREIGN SCHEMA x FROM SERVER up INTO up").hint


def certify(folder, name, *signer):
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt",
         *signer], cwd=folder, check=True, capture_output=True)
    if SERVER_USER:
        shutil.chown(folder / f"{name}.key", SERVER_USER)


@pytest.fixture(scope="module")
def authority():
    """A folder with a private authority, a stranger, and what the first has certified."""
    folder = shared_folder()
    certify(folder, "authority")
    certify(folder, "stranger")
    certify(folder, "localhost", "-CA", "authority.crt", "-CAkey", "authority.key")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def guarded(authority):
    """A source that takes only TLS, and asks the role `app` for a password but not `trusted`."""
    settings = {**SOURCE_SETTINGS, "ssl": "on", "ssl_cert_file": authority / "localhost.crt",
                "ssl_key_file": authority / "localhost.key"}
    with Cluster(settings, tcp=True) as cluster:
        (cluster.data / "pg_hba.conf").write_text(
            "local all all trust\nhostssl all app 127.0.0.1/32 scram-sha-256\n"
            "hostssl all trusted 127.0.0.1/32 trust\n")
        cluster.restart()
        with cluster.connect() as source:
            source.execute(f"CREATE ROLE app LOGIN REPLICATION PASSWORD '{PASSWORD}'; {PLAIN};"
                           " CREATE ROLE trusted LOGIN SUPERUSER; ALTER TABLE t OWNER TO app;"
                           " GRANT CREATE ON DATABASE postgres TO app")
            yield source


def test_encryption_checks_the_chain_and_the_name(db, guarded, authority):
    capture = Capture(db, guarded).create(user="app", password=PASSWORD, host="localhost")
    capture.sync()
    db.execute("ALTER SERVER up OPTIONS (DROP encryption)")
    assert "certificate verify failed" in capture.error().detail
    db.alter_server("up", sslrootcert=authority / "stranger.crt")
    assert "certificate verify failed" in capture.error().detail
    db.alter_server("up", sslrootcert=authority / "authority.crt")
    capture.after("INSERT INTO t VALUES (1, 'a')")
    db.alter_server("up", host="127.0.0.1")
    assert "does not match host name" in capture.error().detail
    db.alter_server("up", host=guarded.cluster.host)
    assert "Unix socket" in capture.error().message


def test_required_encryption_does_not_fall_back(capture):
    assert "does not support SSL" in capture.create(encryption="require").error().detail


def test_an_ordinary_role_needs_a_password_and_borrows_nothing(new_cluster, guarded, authority):
    target = new_cluster(environment={
        "PGPASSWORD": PASSWORD, "PGSERVICE": "absent", "PGOPTIONS": "-c absent=1",
        "SSL_CERT_FILE": str(authority / "authority.crt")})
    admin = target.connect()
    admin.execute("CREATE EXTENSION pgsink; CREATE ROLE owner LOGIN; GRANT CREATE ON DATABASE"
                  " postgres TO owner; GRANT USAGE ON FOREIGN DATA WRAPPER pgsink TO owner")
    capture = Capture(admin.another("owner"), guarded)
    capture.create(user="app", host="localhost", encryption="require")
    change = "ALTER USER MAPPING FOR owner SERVER up OPTIONS "
    assert capture.error().sqlstate == "2F003"
    admin.execute(change + f"(SET user 'trusted', ADD password 'wrong-{PASSWORD}')")
    assert capture.error().sqlstate == "2F003"
    admin.alter_server("up", host=guarded.cluster.host, encryption="prefer")
    assert capture.error().sqlstate == "2F003"
    admin.alter_server("up", host="localhost", encryption="require")
    admin.execute(change + "(SET user 'app')")
    with capture.following():
        told = [capture.await_failure().last_error, capture.error().text, *capture.doctor()]
        assert all("authentication failed" in text and PASSWORD not in text for text in told)
        admin.execute(change + f"(SET password '{PASSWORD}')")
        guarded.execute("INSERT INTO t VALUES (1, 'a')")
        capture.converge()
    assert PASSWORD not in target.log()
