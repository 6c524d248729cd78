#include "store/remote/types.h"

#include "sink/query.h"
#include "store/remote/wire_type.h"

namespace pgsink::remote {

std::map<Oid, Types::Facts> Types::common_facts() {
  // The OIDs of built-in types never change.
  constexpr std::pair<Type, Oid> kArrays[] = {
      {Type::Bool, 1000},    {Type::Int2, 1005},      {Type::Int4, 1007},
      {Type::Int8, 1016},    {Type::Float4, 1021},    {Type::Float8, 1022},
      {Type::Numeric, 1231}, {Type::Text, 1009},      {Type::Bytea, 1001},
      {Type::Date, 1182},    {Type::Timestamp, 1115}, {Type::TimestampTz, 1185},
      {Type::Uuid, 2951},    {Type::Jsonb, 3807}};
  std::map<Oid, Facts> facts;
  for (const auto& [type, array] : kArrays) facts[type_oid(type)] = {type_oid(type), -1, array};
  return facts;
}

const Types::Facts& Types::facts(Oid oid) {
  if (const auto known = facts_.find(oid); known != facts_.end()) return known->second;
  Query(
      "WITH RECURSIVE chain (oid, typmod) AS (SELECT $1::oid, -1 UNION ALL SELECT typbasetype,"
      " typtypmod FROM chain JOIN pg_type USING (oid) WHERE typtype = 'd')"
      " SELECT oid, typmod, typarray FROM chain JOIN pg_type USING (oid) WHERE typtype <> 'd'")
      .integer(oid)
      .run([&](RowView row) {
        facts_[oid] = {static_cast<Oid>(row.integer(0)), static_cast<int32_t>(row.integer(1)),
                       static_cast<Oid>(row.integer(2))};
      });
  if (!facts_.contains(oid)) RowView::throw_retyped();
  return facts_[oid];
}

PgsinkType Types::describe(Oid oid, int32_t typmod) {
  const Facts& known = facts(oid);
  const WireType wire(known.base_oid);
  return {.oid = oid,
          .typmod = typmod,
          .base_oid = known.base_oid,
          .base_typmod = oid == known.base_oid ? typmod : known.base_typmod,
          .length = wire.length(),
          .by_value = wire.is_by_value()};
}

PgsinkType Types::parse(const std::string& name, const std::function<int32_t()>& find_typmod) {
  for (const auto& [oid, known] : common_facts()) {
    if (name == type_name(type_for_oid(oid))) return describe(oid, -1);
  }
  if (!parsed_.contains(name)) {
    Oid oid = 0;
    Query("SELECT $1::regtype::oid").text(name).run([&](RowView row) {
      oid = static_cast<Oid>(row.integer(0));
    });
    parsed_[name] = describe(oid, facts(oid).base_oid == oid ? find_typmod() : -1);
  }
  return parsed_[name];
}

std::string Types::name(Oid oid, int32_t typmod) {
  const Type form = type_for_oid(oid);
  if (typmod < 0 && type_oid(form) == oid) return std::string(type_name(form));
  if (!names_.contains({oid, typmod})) {
    Query("SELECT format_type($1::oid, $2::int)")
        .integer(oid)
        .integer(typmod)
        .run([&](RowView row) {
          names_[{oid, typmod}] = row.text(0);
        });
  }
  return names_[{oid, typmod}];
}

}  // namespace pgsink::remote
