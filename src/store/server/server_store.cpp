#include "store/server/server_store.h"

#include <memory>
#include <unordered_map>

#include "store/server/boundary.h"
#include "store/server/server_rows.h"
#include "store/server/server_status.h"
#include "store/server/shim/durability.h"
#include "store/server/sorted_index.h"

namespace pgsink {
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

void report(PgsinkLevel level, const PgsinkError& what) {
  check_host(pgsink_host_report(level, &what));
}

void run_undo(void* context, bool aborted) noexcept {
  const std::unique_ptr<Body> undo(static_cast<Body*>(context));
  try {
    if (aborted) (*undo)();
  } catch (...) {
    // Nothing can be raised in the middle of an abort.
  }
}

class ServerStore : public Store {
 public:
  PgsinkSession session() override {
    PgsinkSession current{};
    pgsink_host_session(&current);
    return current;
  }

  bool has_rights_of(Oid member, Oid role) override {
    bool result = member == role;
    if (!result) check_host(pgsink_host_has_rights_of(member, role, &result));
    return result;
  }

  void check_interrupts() override { check_host(pgsink_host_check_interrupts()); }

  uint64_t run(const SqlStatement& statement, const Receiver& receiver) override {
    uint64_t received = 0;
    const auto receive = [&](const Datum* values, const bool* nulls, const Oid* types) {
      ++received;
      receiver({values, nulls, types});
    };
    Callback callback(receive);
    PgsinkQuery query = {.sql = statement.sql.c_str(),
                         .parameters = statement.parameters,
                         .rows = statement.rows,
                         .context = &callback,
                         .server_encoding = statement.server_encoding};
    if (receiver) query.receiver = decltype(callback)::call;
    std::optional<PlanSlot> plan;
    if (statement.keep_plan) query.plan = plan.emplace(plan_key(query)).address;
    uint64_t processed = 0;
    callback.check(pgsink_host_query(&query, &processed));
    return receiver ? received : processed;
  }

  PgsinkRelation describe_relation(const std::string& schema, const std::string& name,
                                   bool for_writing) override {
    PgsinkRelation found{};
    check_host(pgsink_host_describe_relation(schema.c_str(), name.c_str(), for_writing, &found));
    return found;
  }

  std::unique_ptr<TableRows> open_rows(TargetTable& table) override {
    return open_server_rows(table);
  }

  void create_index(const Relation& relation, std::span<const SourceIndex::Part> columns,
                    const std::string& sql) override {
    if (!create_sorted_index(relation, columns, sql)) Store::create_index(relation, columns, sql);
  }

  PgsinkType describe_type(Oid oid, int32_t typmod) override {
    PgsinkType type{};
    check_host(pgsink_host_describe_type(oid, typmod, &type));
    return type;
  }

  PgsinkType parse_type(const std::string& name) override {
    PgsinkType type{};
    check_host(pgsink_host_parse_type(name.c_str(), &type));
    return type;
  }

  std::string type_name(const PgsinkType& type) override {
    const char* name = nullptr;
    check_host(pgsink_host_type_name(&type, &name));
    return name;
  }

  Datum adapt(const PgsinkType& type, bool from_text, Datum value, bool is_null) override {
    check_host(pgsink_host_adapt(&type, from_text, &value, is_null));
    return value;
  }

  void skip_subtransactions(bool skip) noexcept override { skips_subtransactions_ = skip; }

  void subtransaction(const Body& body) override {
    if (skips_subtransactions_) {
      try {
        return body();
      } catch (...) {
        throw SubtransactionNeeded();
      }
    }
    Callback callback(body);
    callback.check(pgsink_host_subtransaction(decltype(callback)::call, &callback));
  }

  void as_role(Oid role, const Body& body) override {
    Callback callback(body);
    callback.check(pgsink_host_as_role(role, decltype(callback)::call, &callback));
  }

  void set(const char* setting, const char* value) override {
    check_host(pgsink_host_set(setting, value));
  }

  uint64_t transaction_id() override { return pgsink_host_transaction_id(); }
  uint64_t wal_written() override { return pgsink_host_wal_written(); }
  void make_durable(uint64_t mark) override { check_host(pgsink_host_flush_wal(mark)); }
  void commit_durably() override { pgsink_host_commit_durably(); }

  void on_abort(Body undo) override {
    auto kept = std::make_unique<Body>(std::move(undo));
    check_host(pgsink_host_on_ending(run_undo, kept.get()));
    static_cast<void>(kept.release());
  }

  void log(const std::string& message) override {
    report(PGSINK_LOG, {.message = message.c_str()});
  }

  void notice(const std::string& message, std::string_view code) override {
    report(PGSINK_NOTICE, {.sqlstate = std::string(code).c_str(), .message = message.c_str()});
  }

  void warn(const Error& warning) override {
    report(PGSINK_WARNING, {warning.sqlstate.c_str(), warning.message.c_str(),
                            warning.detail.c_str(), warning.hint.c_str()});
  }

  void show_progress(Oid server, const std::string& table, int64_t done,
                     std::optional<int64_t> estimated) override {
    host::show_progress(server, table, done, estimated);
  }

  void clear_progress() noexcept override { host::clear_progress(); }

 private:
  bool skips_subtransactions_ = false;
};

}  // namespace

Store& server_store() {
  static ServerStore backend;
  return backend;
}

}  // namespace pgsink
