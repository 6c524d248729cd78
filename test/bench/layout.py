"""The tables that pgsink made, so that peers fill the same ones."""

from dataclasses import dataclass


@dataclass
class Table:
    name: str
    types: dict
    key: str
    indexes: list

    def create(self, with_key):
        columns = [f'"{name}" {kind}' for name, kind in self.types.items()]
        if with_key:
            columns.append(self.key)
        return f"CREATE TABLE apiary.{self.name} ({', '.join(columns)})"

    def add_key(self):
        return f"ALTER TABLE apiary.{self.name} ADD {self.key}"

    @property
    def source_types(self):
        return {name: kind for name, kind in self.types.items() if not name.startswith("apiary_")}

    def on_conflict_update(self):
        assignments = ", ".join(f'"{name}" = excluded."{name}"' for name in self.source_types)
        return f"ON CONFLICT {self.key.removeprefix('PRIMARY KEY ')} DO UPDATE SET {assignments}"


def read_layout(db):
    return [Table(name, dict(columns), *rest) for name, columns, *rest in db.rows("""
        SELECT relname,
               (SELECT array_agg(ARRAY[attname::text, format_type(atttypid, NULL)] ORDER BY attnum)
                FROM pg_attribute WHERE attrelid = conrelid AND attnum > 0),
               pg_get_constraintdef(k.oid),
               ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = conrelid
                     AND indexrelid::regclass::text ~ 'pgsink_idx_')
        FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
        WHERE contype = 'p' AND relnamespace = 'apiary'::regnamespace
          AND relname !~ '^(apiary|pgsink)_' ORDER BY relname""")]
