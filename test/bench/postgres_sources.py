"""Applications on a PostgreSQL source.

`fill` makes the tables, `write` commits transactions, and `trim` removes the rows that they added.
"""

import subprocess


def commit_each(source, first, last, statements):
    """One transaction for each `n`."""
    source.execute("SET synchronous_commit = off")
    source.execute(f"DO $$ BEGIN FOR n IN {first}..{last} LOOP {statements}; COMMIT; END LOOP;"
                   " END $$")
    source.execute("RESET synchronous_commit")


class Ledger:
    """Each transaction inserts an event and updates an account."""

    def __init__(self, accounts, events):
        self.accounts, self.events = accounts, events

    def _event(self, n):
        return (f"{n}, {n} % {self.accounts}, 'kind ' || {n} % 7,"
                f" jsonb_build_object('n', {n}, 'ok', true), md5({n}::text), clock_timestamp()")

    def fill(self, source):
        source.execute(f"""
            CREATE TABLE accounts (id int PRIMARY KEY, name text, balance numeric(12, 2),
                                   updated_at timestamptz);
            CREATE TABLE events (id bigint PRIMARY KEY, account int, kind text, payload jsonb,
                                 note text, created_at timestamptz);
            INSERT INTO accounts SELECT n, 'account ' || n, 0, now()
            FROM generate_series(0, {self.accounts - 1}) n;
            INSERT INTO events SELECT {self._event("n")}
            FROM generate_series(1, {self.events}) n""")

    def trim(self, source):
        source.execute("TRUNCATE events")

    def write(self, source, transactions):
        first, self.events = self.events + 1, self.events + transactions
        commit_each(source, first, self.events, f"""
            INSERT INTO events VALUES ({self._event("n")});
            UPDATE accounts SET balance = balance + 1, updated_at = clock_timestamp()
            WHERE id = n::bigint * 7919 % {self.accounts}""")

    def add_event(self, source):
        self.events += 1
        source.execute(f"INSERT INTO events VALUES ({self._event(self.events)})")
        return self.events


class Pgbench:
    """pgbench's own tables and default script: three updates, and an insert without a key."""

    CLIENTS = 4

    def __init__(self, scale):
        self.scale = scale

    @staticmethod
    def _run(source, *arguments):
        dsn = f"{source.dsn} options='-c synchronous_commit=off'"
        subprocess.run([source.cluster.program("pgbench"), *arguments, dsn], check=True,
                       capture_output=True)

    def fill(self, source):
        self._run(source, "--initialize", f"--scale={self.scale}")
        source.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")

    def trim(self, source):
        source.execute("TRUNCATE pgbench_history")

    def write(self, source, transactions):
        self._run(source, "--no-vacuum", "--protocol=prepared", f"--client={self.CLIENTS}",
                  "--jobs=2", f"--transactions={max(1, transactions // self.CLIENTS)}")


class Documents:
    """Rows of 43 columns, two of them in TOAST: about 12 kB of prose, and 4 kB of random bytes.

    Each transaction inserts a row and updates a small column of another. Every fourth also edits
    the prose of a third.
    """

    SMALL = [("int", "n * {i}"), ("text", "left(md5((n + {i})::text), 12)"),
             ("timestamptz", "clock_timestamp()"), ("numeric(12, 2)", "n / 7.0 + {i}"),
             ("boolean", "n % 3 = 0")] * 8

    def __init__(self, rows):
        self.rows = rows

    def _row(self):
        small = ", ".join(value.format(i=i) for i, (_, value) in enumerate(self.SMALL))
        return (f"n, {small}, (SELECT substr(prose, 1 + n * 37 % 80000, 8000 + n % 8000)"
                " FROM material.stock), (SELECT substr(noise, 1 + n * 41 % 80000, 4000)"
                " FROM material.stock)")

    def fill(self, source):
        small = ", ".join(f"c{i} {kind}" for i, (kind, _) in enumerate(self.SMALL))
        source.execute(f"""
            CREATE TABLE documents (id int PRIMARY KEY, {small}, body text, thumbnail bytea);
            CREATE SCHEMA material; CREATE TABLE material.stock (prose text, noise bytea);
            ALTER TABLE material.stock ALTER prose SET STORAGE EXTERNAL;
            INSERT INTO material.stock VALUES (
              (SELECT string_agg(description, '. ') FROM pg_description),
              (SELECT string_agg(sha256(n::text::bytea), '') FROM generate_series(1, 3000) n));
            INSERT INTO documents SELECT {self._row()} FROM generate_series(1, {self.rows}) n""")

    def trim(self, source):
        source.execute(f"DELETE FROM documents WHERE id > {self.rows}")
        source.execute("VACUUM documents")

    def write(self, source, transactions):
        commit_each(source, self.rows + 1, self.rows + transactions, f"""
            INSERT INTO documents VALUES ({self._row()});
            UPDATE documents SET c0 = c0 + 1 WHERE id = 1 + abs(hashint4(n)) % n;
            UPDATE documents SET body = n || substr(body, 6)
            WHERE id = 1 + abs(hashint4(-n)) % n AND n % 4 = 0""")
