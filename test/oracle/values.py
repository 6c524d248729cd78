"""The manual's tables of types and values."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from decimal import Decimal, InvalidOperation

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?)(\.\d+)?"
                  r" ?(Z|[-+]\d\d:?\d\d)?(?: [-+\w]+)?(?: m=\S+)?)?")
TRUTH = {"1": True, "t": True, "true": True, "y": True, "yes": True, "on": True,
         "0": False, "f": False, "false": False, "n": False, "no": False, "off": False}
DECLARATIONS = [
    (r"JSONB?", "jsonb"),
    (r"BOOL(EAN)?", "boolean"),
    (r"TIMESTAMP.*|DATETIME", "timestamp with time zone"),
    (r"DATE", "date"),
    (r"(TINY|SMALL|MEDIUM|BIG)?INT(EGER|\d)?( .*)?", "bigint"),
    (r"REAL|FLOAT|DOUBLE.*", "double precision"),
    (r"BLOB", "bytea"),
    (r"(NUMERIC|DECIMAL).*", "numeric"),
]


class Text(bytes):
    """A value that SQLite stores as text, which need not be UTF-8."""


class Refused(Exception):
    """The value does not fit its column."""


@dataclass(frozen=True)
class Json:
    """Keeps JSON's null apart from SQL's."""

    document: object

    @staticmethod
    def parse(text):
        return Json(json.loads(text, parse_float=Decimal))


def column_type(declared):
    return next((name for pattern, name in DECLARATIONS
                 if re.fullmatch(pattern, declared.strip().upper())), "text")


def convert(value, type_name):
    """Returns what PostgreSQL must hold, and whether that counts as a repair."""
    if value is None:
        return None, False
    if type_name == "bytea":
        return bytes(value) if isinstance(value, bytes) else str(value).encode(), False
    if type_name == "text":
        return _text(value)
    if isinstance(value, Text) and not value:
        return None, False
    try:
        return _CONVERTERS[type_name](value)
    except (ValueError, InvalidOperation, KeyError, OverflowError) as error:
        raise Refused from error


def _text(value):
    if not isinstance(value, bytes):
        return str(value), False
    text = value.decode(errors="replace")
    if not isinstance(value, Text) and text.encode() != value:
        return "\\x" + value.hex(), False
    text = text.replace("\0", "\ufffd")
    return text, text.encode() != value


def _json(value):
    text, repaired = _text(value)
    mended = []

    def quote(word):
        mended.append(word)
        return word

    def mend(node):
        if isinstance(node, dict):
            return {mend(key): mend(member) for key, member in node.items()}
        if isinstance(node, list):
            return [mend(member) for member in node]
        if isinstance(node, str):
            return re.sub("[\0\ud800-\udfff]", lambda _: quote("\ufffd"), node)
        return node

    try:
        document = mend(json.loads(text, parse_float=Decimal, parse_constant=quote))
    except ValueError:
        return Json(text), repaired
    if text.strip() in mended:  # A lone NaN is only a word.
        return Json(text), repaired
    return Json(document), repaired or bool(mended)


def _time(value):
    """Of numbers it knows the magnitudes that a date of this century has."""
    if not isinstance(value, bytes):
        if value < 5e6:
            return UNIX_EPOCH + timedelta(days=value - 2440587.5), False
        per_second = next(unit for unit in (1, 10**3, 10**6, 10**9) if value < 1e11 * unit)
        return UNIX_EPOCH + timedelta(microseconds=value * 10**6 // per_second), False
    match = TIME.fullmatch(value.decode(errors="replace").strip())
    if not match:
        return None, True
    day, clock, fraction, offset = match.groups("")
    try:
        text = f"{day}T{clock or '00:00'}{fraction[:7]}{offset or 'Z'}"
        return datetime.fromisoformat(text), False
    except ValueError:
        return None, True


def _date(value):
    instant, repaired = _time(value)
    return instant and instant.date(), repaired


def _spelling(value):
    if type(value) is bytes:
        raise Refused
    return value.decode().strip() if isinstance(value, Text) else repr(value)


def _integer(value):
    number = Decimal(_spelling(value))
    if number != int(number) or not -2**63 <= number < 2**63:
        raise Refused
    return int(number), False


_CONVERTERS = {
    "jsonb": _json,
    "timestamp with time zone": _time,
    "date": _date,
    "bigint": _integer,
    "boolean": lambda value: (TRUTH[_spelling(value).lower()], False),
    "double precision": lambda value: (float(_spelling(value)), False),
    "numeric": lambda value: (Decimal(_spelling(value)), False),
}
