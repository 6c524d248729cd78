"""ILIKE, fields of JSON and grouping by periods are pushed down, and give PostgreSQL's answers."""

import json
from datetime import datetime, timedelta
from random import Random

import pytest

from foreign import Foreign
from messy import Text
from messy_queries import quoted

LETTERS = [*"aAbBiIkKsS_% \\", *"éÉßẞıİ\u212AΣσςДдǅ𐐀𐐨日", "\u0307", "\u0300", "Ì"]
KEYS = ["a", "b", "level", "", "é", 'q"', "0"]
SCALARS = ["null", "true", "false", "0", "-0", "12", "-12", "1.2e1", "1200", "12E2", "1.50",
           "0.001", "5e-1", "1e70", "1e-70", "123456789012345678901234567890", "NaN", '"12"',
           '"error"', '"Error: TIMEOUT"', '"\\u0065rror"', '"a\\nb\\t\\u001f\\/"', '"É"',
           '"\\u00c9"', '"true"', '""', '"\\u0000"', '"\\ud800"']
ZONES = ["UTC", "America/St_Johns", "Australia/Lord_Howe", "Africa/Monrovia", "America/Sao_Paulo",
         "Pacific/Apia", "America/Havana", "Asia/Kathmandu"]
CLOCK_CHANGES = ["1972-01-07 00:44", "1987-10-25 02:31", "2011-12-30 10:00", "2018-02-18 02:00",
                 "2018-11-04 03:00", "2024-04-06 15:00", "2024-11-03 05:00", "2050-11-06 04:30",
                 "1883-11-18 12:00", "0001-01-02 06:00", "9999-12-30 12:00"]


def fill(db, sqlite, declared, values):
    with sqlite.connect() as connection:
        connection.executescript(f"CREATE TABLE t(id INTEGER PRIMARY KEY, v {declared}); BEGIN")
        for value in values:
            mark = "CAST(? AS TEXT)" if isinstance(value, Text) else "?"
            connection.execute(f"INSERT INTO t(v) VALUES ({mark})", [getattr(value, "raw", value)])
        connection.execute("COMMIT")
    db.execute("SET client_min_messages = error")
    foreign = Foreign(db, sqlite.path).import_all()
    foreign.copy_all()
    return foreign


def is_pushed(foreign, condition):
    (scan,) = foreign.scans(f"SELECT id FROM t WHERE {condition}")
    return "Filter" not in scan


def collations(db, *names):
    return db.column("SELECT DISTINCT collname FROM pg_collation WHERE collname = ANY (%s)"
                     " AND collencoding IN (-1, 6) ORDER BY 1", list(names))


def test_ilike_agrees_under_every_collation(db, sqlite):
    random = Random(0)

    def word(most):
        letters = LETTERS[:random.choice([12, len(LETTERS)])]
        return "".join(random.choices(letters, k=random.randint(0, most)))

    texts = [word(4) for _ in range(1500)] + [word(60) for _ in range(100)]
    foreign = fill(db, sqlite, "TEXT", [*texts, None, 12, Text(b"A\xc4"), Text(b"\xe2\xc4\xb0")])
    for collation in collations(db, "default", "C", "C.utf8", "en-x-icu", "tr-x-icu", "lt-x-icu",
                                "pg_c_utf8", "pg_unicode_fast"):
        subject = f'v COLLATE "{collation}"'
        assert is_pushed(foreign, f"{subject} ILIKE '%é%'") == (collation[:2] not in ("tr", "lt"))
        for _ in range(60):
            pattern = random.choice(["", "%"]) + word(3) + random.choice(["%", "_", "a"])
            test = random.choice(["ILIKE", "ILIKE", "NOT ILIKE"])
            foreign.check(f"SELECT sum(id * id), count(*) FROM t"
                          f" WHERE {subject} {test} {quoted(pattern)}")


def test_no_other_character_turns_into_ascii_or_into_several(db, sqlite):
    codes = [code for code in range(1, 0x20000) if not 0xD800 <= code < 0xE000]
    foreign = fill(db, sqlite, "TEXT", ["".join(map(chr, codes[at:at + 64]))
                                        for at in range(0, len(codes), 64)])
    for collation in collations(db, "default", "en-x-icu", "pg_unicode_fast"):
        for pattern in ["_" * 64, "%ⓐⓑ%", "%𞤢%", *(f"%{chr(c)}%" for c in range(97, 123))]:
            foreign.check(f"SELECT id FROM t WHERE v COLLATE \"{collation}\" ILIKE '{pattern}'")


def any_json(random, depth=2):
    kind = random.choice("soooa" if depth == 2 else "sssoa" if depth else "s")
    if kind == "s":
        return random.choice(SCALARS)
    values = [any_json(random, depth - 1) for _ in range(random.choice([0, 2, 3, 40 // 3**depth]))]
    if kind == "a":
        return f"[{','.join(values)}]"
    members = (f"{json.dumps(random.choice(KEYS), ensure_ascii=random.random() < 0.3)} :{value}"
               for value in values)
    return "{" + ",".join(members) + "}"


def test_fields_of_json_agree(db, sqlite):
    random = Random(0)
    long_array = json.dumps({"a": list(range(70)), **{f"k{i}": i for i in range(40)}, "b": 12})
    foreign = fill(db, sqlite, "JSON", [any_json(random) for _ in range(600)] + [
        None, "", "error", '{"a": "error"', 12, 1.5, b'{"a": "error"}', long_array,
        Text(b'{"a": "err\xffor"}')])
    steps = [*map(quoted, KEYS), "0", "1", "-1", "65"]
    for _ in range(300):
        path = random.choices(steps, k=random.choice([1, 1, 2]))
        field = "v" + "".join(f" -> {step}" for step in path[:-1]) + f" ->> {path[-1]}"
        if random.random() < 0.1:
            field = "v #>> '{a,level}'"
        found = db.column(f"SELECT DISTINCT {field} FROM copy.t"
                          f" WHERE {field} IS NOT NULL ORDER BY 1")
        one, other = (random.choice([*found, "error", "12"]) for _ in range(2))
        start = random.randrange(len(one) + 1)
        part = one[start:start + random.randint(1, 6)].replace("\\", "\\\\")
        condition = random.choice([
            f"{field} = {quoted(one)}", f"{quoted(one)} <> ({field})",
            f"{field} IN ({quoted(one)}, {quoted(other)})", f"{field} IS NULL",
            f"{field} IS NOT NULL", f"{field} LIKE {quoted(f'%{part}%')}",
            f"{field} ILIKE {quoted(f'%{part.upper()}%')}", f"{field} NOT LIKE '%r%'",
            f'({field}) COLLATE "C" < {quoted(one)}',
            f"{field} = {quoted(one)} AND v ->> 'b' IS NOT NULL"])
        foreign.check(f"SELECT id, {random.choice(['v', '1'])} FROM t WHERE {condition}")
        assert is_pushed(foreign, condition), condition
    for condition in ["v #>> '{a,0}' = '12'", "v ->> 'a' = '12' OR v ->> 'b' = '12'"]:
        assert foreign.check(f"SELECT id FROM t WHERE {condition}")


def test_a_refused_document_is_an_error_also_where_it_is_only_tested(db, sqlite):
    foreign = fill(db, sqlite, "JSON", ['{"a": 1}'])
    sqlite.execute("INSERT INTO t(v) VALUES (x'ff')")
    assert "is not JSON" in db.error("SELECT count(*) FROM t WHERE v ->> 'a' = '1'").message
    foreign.tolerate("t")
    assert db.value("SELECT count(*) FROM t WHERE v ->> 'a' = '1'") == 1


@pytest.mark.parametrize("type_name", ["timestamptz", "timestamp", "date"])
def test_periods_agree_where_the_clocks_change(db, sqlite, type_name):
    random = Random(0)
    times = [datetime.fromisoformat(change) + timedelta(seconds=random.uniform(-1, 1) * reach)
             for change in CLOCK_CHANGES for reach in (100, 4000, 100_000) for _ in range(40)]
    random.shuffle(times)
    values = [str(time.date() if type_name == "date" else time) for time in times]
    foreign = fill(db, sqlite, "DATETIME", [*values, None])
    foreign.redeclare("t", v=type_name)
    db.execute("DROP TABLE copy.t")
    foreign.copy_all()
    for zone in ZONES:
        db.execute(f"SET timezone = '{zone}'")
        other = random.choice(ZONES)
        groups = ["v::date", "date_trunc('month', v)::date", "date_trunc('Hour', v), v::date",
                  *(f"date_trunc('{unit}', v)" for unit in ("minute", "day", "week", "year"))]
        if type_name == "timestamptz":
            groups += [f"date_trunc('day', v, '{other}')", f"(v AT TIME ZONE '{other}')::date",
                       f"date_trunc('hour', v AT TIME ZONE '{other}')"]
        for group in groups:
            query = f"SELECT {group}, count(*), sum(id), max(v) FROM t GROUP BY {group}"
            foreign.check(query)
            assert "Pushed Aggregation" in foreign.scans(query)[0], query


def test_a_period_can_be_used_further_and_can_outgrow_work_mem(db, sqlite):
    foreign = fill(db, sqlite, "DATETIME", [1709294400 + 50 * i for i in range(4000)])
    query = ("SELECT to_char(date_trunc('minute', v), 'HH24:MI'), count(*) FROM t GROUP BY"
             " date_trunc('minute', v) HAVING count(*) > 1"
             " OR date_trunc('minute', v) < '2024-03-02'")
    for work_mem in "16MB", "64kB":
        db.execute(f"SET work_mem = '{work_mem}'; SET enable_sort = off")
        assert foreign.check(query)
        assert "Pushed Aggregation" in foreign.scans(query)[0]
    assert foreign.check("SELECT date_trunc('second', v), count(*) FROM t GROUP BY 1")
