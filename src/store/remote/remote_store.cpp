#include "store/remote/remote_store.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "base/interrupt.h"
#include "sink/query.h"
#include "store/remote/remote_rows.h"
#include "store/remote/statements.h"

namespace pgsink::remote {
namespace {

// Gives a variable another value for as long as it lives.
template <typename Value>
class Override {
 public:
  Override(Value& variable, Value value)
      : variable_(variable), outer_(std::exchange(variable, value)) {}
  ~Override() { variable_ = outer_; }
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

 private:
  Value& variable_;
  const Value outer_;
};

}  // namespace

RemoteStore::RemoteStore(std::string dsn, Listener listener)
    : listener_(std::move(listener)), session_(std::move(dsn), listener_.on_notice) {}

void RemoteStore::throw_needs_extension() {
  throw Error(sqlstate::kFeatureNotSupported, "only the extension can capture PostgreSQL",
              "Create a server of kind postgres in the target.");
}

void RemoteStore::forget_catalogs() {
  tables_.forget();
  types_ = {};
  has_rights_.clear();
  role_names_.clear();
}

void RemoteStore::transaction(const Body& body) {
  check_interrupts();
  if (session_.connect()) forget_catalogs();
  tables_.transaction_begins();
  adapter_.forget();
  try {
    session_.transaction(body);
  } catch (...) {
    forget_catalogs();
    throw;
  }
}

PgsinkSession RemoteStore::session() {
  PgsinkSession facts = session_.facts();
  if (role_ != 0) facts.user = role_;
  return facts;
}

bool RemoteStore::has_rights_of(Oid member, Oid role) {
  if (member == role) return true;
  if (!has_rights_.contains({member, role})) {
    const bool has = Query("SELECT WHERE pg_has_role($1::oid, $2::oid, 'USAGE')")
                         .integer(member)
                         .integer(role)
                         .finds_row();
    has_rights_[{member, role}] = has;
  }
  return has_rights_[{member, role}];
}

void RemoteStore::check_interrupts() {
  if (interrupt_pending()) throw StoreError(sqlstate::kQueryCanceled, "interrupted");
}

uint64_t RemoteStore::run(const SqlStatement& statement, const Receiver& receiver) {
  if (!statement.keep_plan && !receiver && statement.parameters.width == 0 && !statement.rows) {
    // This is DDL, and may be several statements.
    const LibpqResult last = session_.pipeline().run_script(statement.sql);
    tables_.forget();
    return rows_affected(last.get());
  }
  uint64_t count = 0;
  send(statement, receiver, [&](uint64_t counted) { count = counted; });
  await_sent();
  return count;
}

void RemoteStore::send(const SqlStatement& statement, Receiver receiver, Counted counted) {
  Request request = request_for(statement, types_);
  request.on_result = result_reader(tables_, std::move(receiver), std::move(counted));
  request.lacks_subtransaction = lacks_subtransaction_;
  session_.pipeline().add(std::move(request));
}

PgsinkRelation RemoteStore::describe_relation(const std::string& schema, const std::string& name,
                                              bool for_writing) {
  return tables_.describe(schema, name, for_writing);
}

std::unique_ptr<TableRows> RemoteStore::open_rows(TargetTable& table) {
  return open_remote_rows(table, session_);
}

PgsinkType RemoteStore::describe_type(Oid oid, int32_t typmod) {
  return types_.describe(oid, typmod);
}

PgsinkType RemoteStore::parse_type(const std::string& name) {
  // The name may end in a comment.
  return types_.parse(name, [&] {
    const std::string sql = fmt::format("SELECT CAST(NULL AS {}\n) LIMIT 0", name);
    return PQfmod(session_.pipeline().run_script(sql).get(), 0);
  });
}

std::string RemoteStore::type_name(const PgsinkType& type) {
  return types_.name(type.oid, type.typmod);
}

Datum RemoteStore::adapt(const PgsinkType& type, bool from_text, Datum value, bool is_null) {
  return adapter_.adapt(type, from_text, value, is_null);
}

void RemoteStore::expect_adapting(const TargetTable& table, const Rows& rows) {
  adapter_.expect(table, rows);
}

void RemoteStore::subtransaction(const Body& body) {
  try {
    const Override lacks(lacks_subtransaction_, skips_subtransactions_);
    skips_subtransactions_ ? body() : session_.subtransaction(body);
  } catch (const SubtransactionNeeded&) {
    throw;
  } catch (...) {
    if (skips_subtransactions_) throw SubtransactionNeeded();
    tables_.forget();
    throw;
  }
}

const std::string& RemoteStore::role_name(Oid role) {
  if (!role_names_.contains(role)) {
    Query("SELECT pg_get_userbyid($1::oid)::text").integer(role).run([&](RowView row) {
      role_names_[role] = row.text(0);
    });
  }
  return role_names_[role];
}

void RemoteStore::as_role(Oid role, const Body& body) {
  session_.with_settings([&] {
    if (role != session().user) session_.set("role", role_name(role));
    const Override acts(role_, role);
    body();
  });
}

void RemoteStore::notice(const std::string& message, std::string_view code) {
  listener_.on_notice({code, message}, false);
}

void RemoteStore::show_progress(Oid /*server*/, const std::string& table, int64_t done,
                                std::optional<int64_t> estimated) {
  if (listener_.on_progress) listener_.on_progress(table, done, estimated.value_or(0));
}

void RemoteStore::clear_progress() noexcept {
  if (listener_.on_progress_end) listener_.on_progress_end();
}

}  // namespace pgsink::remote
