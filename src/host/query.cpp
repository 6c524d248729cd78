#include "host/query.h"

#include <unordered_map>

#include "host/boundary.h"
#include "values/type.h"

namespace pgsink::host {
namespace {

constexpr size_t kMostPlans = 2000;

// PostgreSQL replans these when a table changes, so they may outlive any transaction.
std::unordered_map<std::string, void*> kept_plans;
int plans_in_use = 0;

// Holds one statement's place among the kept plans while it runs; a trigger may start another.
class PlanSlot {
 public:
  explicit PlanSlot(std::string key) {
    if (plans_in_use == 0 && kept_plans.size() >= kMostPlans) {
      for (const auto& [old_key, plan] : std::exchange(kept_plans, {})) {
        if (plan != nullptr) check_host(pgsink_host_free_plan(plan));
      }
    }
    address = &kept_plans[std::move(key)];
    ++plans_in_use;
  }
  ~PlanSlot() { --plans_in_use; }
  PlanSlot(const PlanSlot&) = delete;
  PlanSlot& operator=(const PlanSlot&) = delete;

  void** address;
};

std::string plan_key(const PgsinkQuery& query) {
  std::string key = query.sql;
  for (const PgsinkRows* rows : {&query.parameters, query.rows}) {
    key += '\0';
    if (rows == nullptr || rows->width == 0) continue;
    key.append(reinterpret_cast<const char*>(rows->types),
               sizeof(Oid) * static_cast<size_t>(rows->width));
  }
  return key;
}

}  // namespace

Query& Query::datum(Oid type, Datum value, bool is_null) {
  types_.push_back(type);
  values_.push_back(value);
  nulls_.push_back(static_cast<uint8_t>(is_null));
  return *this;
}

Query& Query::varlena(Oid type, std::string_view payload) {
  char* bytes = varlenas_.emplace_back(kVarlenaHeader + payload.size()).data();
  set_varlena_size(bytes, payload.size());
  payload.copy(bytes + kVarlenaHeader, payload.size());
  return datum(type, pointer_datum(bytes));
}

Query& Query::text(std::string_view value) { return varlena(type_oid(Type::Text), value); }

Query& Query::text_or_null(std::string_view value) {
  return value.empty() ? datum(type_oid(Type::Text), 0, true) : text(value);
}

Query& Query::bytea(std::string_view value) { return varlena(type_oid(Type::Bytea), value); }

Query& Query::integer(std::optional<int64_t> value) {
  return datum(type_oid(Type::Int8), static_cast<Datum>(value.value_or(0)), !value);
}

Query& Query::instant(std::optional<int64_t> value) {
  return datum(type_oid(Type::TimestampTz), static_cast<Datum>(value.value_or(0)), !value);
}

Query& Query::boolean(bool value) { return datum(type_oid(Type::Bool), value ? 1 : 0); }

Query& Query::rows(const PgsinkRows& rows) {
  rows_ = rows;
  return *this;
}

Query& Query::as(Oid role) {
  role_ = role;
  return *this;
}

Query& Query::in_server_encoding() {
  server_encoding_ = true;
  return *this;
}

Query& Query::once() {
  keep_plan_ = false;
  return *this;
}

uint64_t Query::run(const Receiver& receiver) {
  uint64_t received = 0;
  const auto receive = [&](const Datum* values, const bool* nulls, const Oid* types) {
    ++received;
    receiver({values, nulls, types});
  };
  Callback callback(receive);
  PgsinkQuery query = {
      .sql = sql_.c_str(),
      .parameters = {static_cast<int>(types_.size()), types_.data(), values_.data(),
                     reinterpret_cast<const bool*>(nulls_.data()), 1},
      .rows = rows_ ? &*rows_ : nullptr,
      .context = &callback,
      .server_encoding = server_encoding_,
  };
  if (receiver) query.receiver = decltype(callback)::call;
  std::optional<PlanSlot> plan;
  if (keep_plan_) query.plan = plan.emplace(plan_key(query)).address;

  uint64_t processed = 0;
  const auto execute = [&] { callback.check(pgsink_host_query(&query, &processed)); };
  if (role_ && *role_ != session().user) {
    as_role(*role_, execute);
  } else {
    execute();
  }
  return receiver ? received : processed;
}

}  // namespace pgsink::host
