#include "sink/table.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"

namespace pgsink {
namespace {

std::string describe_filter(const Filter& filter) {
  const auto describe_value = [](const Filter::Value& value) {
    return std::visit([&](const auto& v) { return fmt::format("{}:{}", value.index(), v); }, value);
  };
  return fmt::format("{} {} {} {} {}", filter.column, static_cast<int>(filter.op),
                     filter.compares_instants, filter.null_passes,
                     join(filter.values, "\1", describe_value));
}

std::string describe_part(const TemplatePart& part) {
  return fmt::format("{} {} {}", static_cast<int>(part.form), part.column, part.text);
}

}  // namespace

TargetTable::TargetTable(const Settings& settings, const TablePlan& plan, Relation relation)
    : plan_(plan),
      schema_(settings.schema),
      relation_(std::move(relation)),
      instance_(settings.instance),
      deleted_at_(column_index(plan, ColumnPlan::Origin::DeletedAt)) {
  std::vector<bool> planned(relation_.columns.size());
  for (const ColumnPlan& column : plan.columns) {
    places_.push_back(
        static_cast<size_t>(relation_.column(column.name) - relation_.columns.data()));
    planned[places_.back()] = true;
  }
  direct_ = relation_.plain;
  for (size_t place = 0; place < planned.size(); ++place) {
    if (!planned[place] && relation_.columns[place].self_filling) direct_ = false;
  }
  if (const auto instance = column_index(plan, ColumnPlan::Origin::Instance)) {
    instance_condition_ = quoted(*instance) + " = $1";
  }
  if (!store().session().utf8) {
    Arena arena;
    const ColumnType text = ColumnType::of(type_oid(Type::Text));
    instance_ = varlena_payload(text.adapt(varlena_datum(instance_, arena), false, arena));
  }
}

std::vector<uint32_t> TargetTable::type_oids() const {
  std::vector<uint32_t> oids;
  for (const size_t place : places_) oids.push_back(relation_.columns[place].type.oid());
  return oids;
}

int64_t TargetTable::fingerprint() const {
  std::string facts = fmt::format(
      "{} {} {} {} {} {} {} {} {}", conversion_rules(plan_), relation_.storage, plan_.source.name,
      plan_.source.autoincrement, plan_.source.key_is_rowid, class_name(plan_.table_class),
      static_cast<int>(plan_.deletes), plan_.cursor, join(plan_.filters, "\2", describe_filter));
  for (size_t i = 0; i < places_.size(); ++i) {
    const ColumnPlan& planned = plan_.columns[i];
    const int64_t numbers[] = {column(i).number, type(i).oid(), type(i).description().typmod,
                               static_cast<int64_t>(planned.origin)};
    facts.append(reinterpret_cast<const char*>(numbers), sizeof numbers);
    facts += planned.source_name + join(planned.parts, "\1", describe_part);
  }
  if (plan_.retain) facts += fmt::format("{} {}", plan_.time_column, plan_.retain->count());
  return static_cast<int64_t>(hash_bytes(facts + key_list()));
}

void TargetTable::refresh_storage() {
  relation_.storage = Relation::find(schema_, plan_.name, Intent::Write).value().storage;
}

std::string TargetTable::quoted(size_t column) const {
  return quote_name(plan_.columns[column].name);
}

std::string TargetTable::key_list() const {
  return join(plan_.key, ", ", [this](size_t column) { return quoted(column); });
}

std::string TargetTable::unmarked_condition() const {
  // Under mirror, a row that an earlier policy marked is still to be deleted.
  return deleted_at_ && plan_.deletes != Deletes::Mirror ? quoted(*deleted_at_) + " IS NULL"
                                                         : "true";
}

Query TargetTable::query(const std::string& sql, const std::string& tail) const {
  Query statement = relation_.query(fmt::format("{} {} {}", sql, instance_condition_, tail));
  statement.in_server_encoding().text(instance_);
  return statement;
}

}  // namespace pgsink
