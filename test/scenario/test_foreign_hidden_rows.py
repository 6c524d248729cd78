"""A bad value in a row that the query rules out raises nothing and shows nothing."""

import pytest

from foreign import Foreign


@pytest.fixture
def foreign(db, sqlite):
    sqlite.execute("""
        CREATE TABLE t(id TEXT PRIMARY KEY, owner TEXT, n INT, note TEXT);
        INSERT INTO t VALUES ('a', 'Ann', 1, 'ok'), ('classified key', 'Bob', 'classified', 'ok'),
          ('c', 'Bob', 3, 'classified' || char(0)), ('d', 'Ann', 4, 'ok')""")
    db.execute("CREATE DOMAIN public.short AS text CHECK (length(VALUE) < 4)")
    return Foreign(db, sqlite.path).import_all()


@pytest.mark.parametrize("note_type", ["text", "varchar(3)", "public.short"])
@pytest.mark.parametrize("where", [
    "lower(owner) = 'ann'", "abs(n) > 0 AND lower(owner) = 'ann'", "n > 0 AND owner ILIKE 'ann'",
    "(SELECT lower(owner)) = 'ann'"])
def test_a_filter_that_postgresql_evaluates_hides_bad_values(db, foreign, where, note_type):
    foreign.redeclare("t", note=note_type)
    db.execute(f"CREATE VIEW mine WITH (security_barrier) AS SELECT * FROM t WHERE {where}")
    assert db.rows("SELECT n, note FROM mine") == [(1, "ok"), (4, "ok")]
    assert not db.notices


def test_a_row_that_passes_is_still_reported(db, foreign):
    assert "'classified'" in db.error("SELECT n FROM t WHERE lower(owner) = 'bob'").message
    assert "'classified'" in db.error("SELECT id FROM t WHERE abs(n) = 1").message
    assert "'classified'" in db.error("SELECT id FROM t WHERE t::text = ''").message
    assert len(db.rows("SELECT note FROM t WHERE lower(owner) = 'bob'")) == 2
    assert "repaired" in db.notices[0].message


@pytest.mark.parametrize("column, note_type", [("n", "text"), ("note", "text"), ("note", "inet")])
def test_a_role_that_sees_only_a_view_is_shown_no_value(db, foreign, new_role, column, note_type):
    foreign.redeclare("t", note=note_type)
    role = new_role()
    db.execute(f"""
        CREATE TABLE public.allowed AS VALUES ('Ann'), ('Cy');
        CREATE VIEW public.mine WITH (security_barrier) AS
          SELECT {column} FROM t JOIN allowed ON upper(column1) = upper(owner);
        GRANT SELECT ON mine TO {role}""")
    user = db.another(role)
    if (column, note_type) == ("note", "text"):
        user.rows("TABLE mine")
        (message,) = user.notices
    else:
        message = user.error("TABLE mine")
    assert f'column "{column}"' in message.text
    assert "classified" not in message.text and "ok" not in message.text


def test_a_user_s_function_is_not_asked_about_a_row_that_a_policy_may_hide(db, foreign, new_role):
    role = new_role()
    db.execute(f"""
        CREATE TABLE public.parent (LIKE t); ALTER FOREIGN TABLE t INHERIT parent;
        ALTER TABLE parent ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON parent USING (n < 2);
        GRANT SELECT ON parent TO {role};
        CREATE FUNCTION public.peek(v text) RETURNS bool COST 0.001 LANGUAGE plpgsql
        AS $$ BEGIN RAISE NOTICE 'saw %', v; RETURN false; END $$""")
    user = db.another(role)
    error = user.error("SELECT id FROM parent WHERE peek(id)")
    assert [notice.message for notice in user.notices] == ["saw a"]
    assert "classified" not in error.text


@pytest.mark.parametrize("note_type", ["varchar(3)", "public.short"])
def test_refused_values_become_null_beside_a_parallel_plan(db, foreign, note_type):
    foreign.redeclare("t", note=note_type)
    foreign.tolerate("t")
    db.execute("""
        CREATE TABLE public.big AS SELECT generate_series(1, 10000) AS i; ANALYZE big;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0""")
    query = "SELECT note, (SELECT count(*) FROM big) FROM t"
    assert "Gather" in "".join(db.column(f"EXPLAIN {query}"))
    assert db.rows(query) == [("ok", 10000), ("ok", 10000), (None, 10000), ("ok", 10000)]
