#include "sink/retention.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "sink/layout.h"
#include "values/ascii.h"
#include "values/convert.h"

namespace pgsink {
namespace {

constexpr int64_t kDay = int64_t{86'400} * 1'000'000;
constexpr Instant kInfinity = std::numeric_limits<Instant>::max();

// A quarantine entry has the value as the source spells it, in JSON.
Instant time_of_entry(std::string_view text, bool is_number, const ColumnPlan& column) {
  RawValue value = RawValue::of_text(text);
  if (const auto integer = ascii::parse_number<int64_t>(text); is_number && integer) {
    value = RawValue::of_integer(*integer);
  } else if (const auto real = ascii::parse_number<double>(text); is_number && real) {
    value = RawValue::of_real(*real);
  }
  Arena arena;
  const Converted time = convert(value, Type::TimestampTz, arena, column.time_format);
  return time.is_null ? kInfinity : static_cast<Instant>(time.datum);
}

}  // namespace

std::optional<Retention> Retention::of(const TablePlan& table, const Relation& relation) {
  if (!table.retain || !relation.column(table.time_column) || problem(table, relation)) return {};
  return Retention(table, relation, target_column_index(table, table.time_column).value());
}

std::optional<Error> Retention::problem(const TablePlan& table, const Relation& relation) {
  const Relation::Column* column = table.retain ? relation.column(table.time_column) : nullptr;
  if (column == nullptr) return std::nullopt;
  const Type form = base_type(column->type);
  if (form == Type::TimestampTz || form == Type::Timestamp || form == Type::Date) return {};
  return Error(sqlstate::kDatatypeMismatch,
               fmt::format(R"(retain removes nothing from "{}", whose time column "{}" is {})",
                           table.name, table.time_column, column->type.name()),
               "Make it a timestamptz with types or time_formats in the config, or name another "
               "time_column.");
}

Retention::Retention(const TablePlan& table, const Relation& relation, size_t column)
    : table_(&table),
      relation_(&relation),
      column_(column),
      is_date_(base_type(relation.column(table.time_column)->type) == Type::Date),
      cutoff_(current_instant() - table.retain.value().count()) {
  // A date expires once all of its day has.
  if (is_date_) cutoff_ -= (cutoff_ % kDay + kDay) % kDay;
}

bool Retention::has_expired(RowView row) const {
  if (row.is_null(column_)) return false;
  return is_date_ ? static_cast<int32_t>(row.values[column_]) < cutoff_ / kDay
                  : row.integer(column_) < cutoff_;
}

IndexColumns Retention::index() const {
  const auto instance = column_index(*table_, ColumnPlan::Origin::Instance);
  if (!instance) return {{table_->time_column}};
  return {{table_->columns[*instance].name}, {table_->time_column}};
}

std::string Retention::instance_condition() const {
  const auto instance = column_index(*table_, ColumnPlan::Origin::Instance);
  return instance ? quote_name(table_->columns[*instance].name) + " = $1" : "$1 IS NOT NULL";
}

std::string Retention::expired_condition() const {
  return fmt::format("{} AND {} < $2", instance_condition(), quote_name(table_->time_column));
}

int64_t Retention::count_expired(const std::string& instance) const {
  int64_t count = 0;
  relation_
      ->query(fmt::format("SELECT count(*) FROM {} WHERE {}", relation_->name, expired_condition()))
      .text(instance)
      .instant(cutoff_)
      .once()
      .run([&](RowView row) { count = row.integer(0); });
  return count;
}

// By key, since a ctid names no single row of a partitioned or distributed table.
int64_t Retention::remove_rows(const std::string& instance, int64_t limit) const {
  const std::string key = join(relation_->primary_key, ", ", quote_name);
  const std::string sql = fmt::format(
      "DELETE FROM {0} WHERE {5} AND ({1}) IN (SELECT {1} FROM {0} WHERE {2} ORDER BY {3} LIMIT "
      "{4})",
      relation_->name, key, expired_condition(), quote_name(table_->time_column), limit,
      instance_condition());
  return static_cast<int64_t>(relation_->query(sql).text(instance).instant(cutoff_).run());
}

// A refused row is in no table, so its time is read from its entry, once.
int64_t Retention::date_quarantined(const Target& target, const std::string& instance,
                                    int64_t limit) const {
  Rows times({type_oid(Type::Int8), type_oid(Type::TimestampTz)});
  target
      .query(target.quarantine,
             "SELECT id, row_data ->> $3, jsonb_typeof(row_data -> $3) = 'number' FROM {table}"
             " WHERE {instance} = $1 AND table_name = $2 AND row_time IS NULL LIMIT $4")
      .text(instance)
      .text(table_->name)
      .text(table_->time_column)
      .integer(limit)
      .run([&](RowView row) {
        const size_t entry = times.add();
        times.set(entry, 0, row.values[0]);
        times.set(entry, 1,
                  static_cast<Datum>(
                      time_of_entry(row.bytes(1), row.boolean(2), table_->columns[column_])));
      });
  if (times.size() == 0) return 0;
  target.query(target.quarantine, "UPDATE {table} SET row_time = c1 FROM pgsink_rows WHERE id = c0")
      .rows(times.all())
      .run();
  return static_cast<int64_t>(times.size());
}

int64_t Retention::remove_quarantined(const Target& target, const std::string& instance,
                                      int64_t limit) const {
  const int64_t dated = date_quarantined(target, instance, limit);
  const uint64_t removed =
      target
          .query(target.quarantine,
                 "DELETE FROM {table} WHERE id = ANY (ARRAY(SELECT id FROM {table} WHERE {instance}"
                 " = $1 AND table_name = $2 AND row_time < $3 LIMIT $4))")
          .text(instance)
          .text(table_->name)
          .instant(cutoff_)
          .integer(limit)
          .run();
  return std::max(dated, static_cast<int64_t>(removed));
}

}  // namespace pgsink
