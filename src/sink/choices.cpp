#include "sink/choices.h"

#include <fmt/core.h>

namespace pgsink {
namespace {

std::string table_name(const Settings& settings) { return settings.prefix() + "_sync_choices"; }

// Without an instance column, the choices outlast a renaming of the server.
std::string own_instance(const Settings& settings) {
  return settings.has_instance_column ? settings.instance : "";
}

// It is made on demand, since only kind sqlite needs it.
std::optional<Relation> create_table(const Target& target) {
  const Settings& settings = target.settings();
  target.tables.value()
      .query(fmt::format("CREATE TABLE {0} ({1} text, table_name text, column_name text, subject "
                         "text, value text NOT NULL, PRIMARY KEY ({1}, table_name, column_name, "
                         "subject))",
                         qualified_name(settings.schema, table_name(settings)),
                         settings.instance_column()))
      .once()
      .run();
  return target.find(table_name(settings));
}

}  // namespace

Choices::Choices(const Target& target) {
  const std::optional<Relation> stored = target.find(table_name(target.settings()));
  if (!stored) return;
  target
      .query(stored,
             "SELECT table_name, column_name, subject, value FROM {table}"
             " WHERE {instance} IN ('', $1) ORDER BY {instance}")
      .text(own_instance(target.settings()))
      .run([&](RowView row) {
        values_[{row.text(0), row.text(1), row.text(2)}] = row.text(3);
      });
}

std::string Choices::find(const std::string& table, const std::string& column,
                          const std::string& subject) const {
  const auto found = values_.find({table, column, subject});
  return found == values_.end() ? "" : found->second;
}

void store_choices(const Target& target, const TablePlan& table) {
  if (table.new_choices.empty()) return;
  std::optional<Relation> stored = target.find(table_name(target.settings()));
  if (!stored) stored = create_table(target);
  const std::string instance = own_instance(target.settings());
  Rows rows(std::vector(4, type_oid(Type::Text)));
  for (const auto& [column, subject, value] : table.new_choices) {
    const size_t row = rows.add();
    size_t place = 0;
    for (const std::string& text :
         {subject == choice::kTimeFormat ? instance : "", column, subject, value}) {
      rows.set(row, place++, varlena_datum(text, rows.arena));
    }
  }
  target
      .query(stored,
             "INSERT INTO {table} SELECT c0, $1, c1, c2, c3 FROM pgsink_rows ON CONFLICT"
             " ({instance}, table_name, column_name, subject) DO UPDATE SET value = excluded.value")
      .text(table.name)
      .rows(rows.all())
      .run();
}

}  // namespace pgsink
