#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "sink/store.h"
#include "store/remote/adapter.h"
#include "store/remote/session.h"
#include "store/remote/tables.h"
#include "store/remote/types.h"

namespace pgsink::remote {

// A target that is reached over libpq, and needs no extension. It must be the calling thread's
// store(), and every statement must be inside transaction().
class RemoteStore : public Store {
 public:
  struct Listener {
    // Gets the engine's notices and warnings, and the server's.
    NoticeHandler on_notice;
    std::function<void(const std::string& table, int64_t done, int64_t estimated)> on_progress;
    std::function<void()> on_progress_end;
  };

  // Connects when the first transaction begins, and again after the connection has been lost.
  RemoteStore(std::string dsn, Listener listener);

  void transaction(const Body& body);
  // Any thread may ask.
  bool is_stalled() { return session_.stall().is_stalled(); }
  // For a follower, which repeats a transaction that throws ServerAltered.
  void keep_descriptions() { tables_.keep_across_transactions(); }

  PgsinkSession session() override;
  bool has_rights_of(Oid member, Oid role) override;
  void check_interrupts() override;

  uint64_t run(const SqlStatement& statement, const Receiver& receiver) override;
  void send(const SqlStatement& statement, Receiver receiver, Counted counted) override;
  void await_sent() override { session_.idle_pipeline().flush(); }

  PgsinkRelation describe_relation(const std::string& schema, const std::string& name,
                                   bool for_writing) override;
  std::unique_ptr<TableRows> open_rows(TargetTable& table) override;

  PgsinkType describe_type(Oid oid, int32_t typmod) override;
  PgsinkType parse_type(const std::string& name) override;
  std::string type_name(const PgsinkType& type) override;
  Datum adapt(const PgsinkType& type, bool from_text, Datum value, bool is_null) override;
  void expect_adapting(const TargetTable& table, const Rows& rows) override;

  void subtransaction(const Body& body) override;
  void skip_subtransactions(bool skip) noexcept override { skips_subtransactions_ = skip; }
  void as_role(Oid role, const Body& body) override;
  void set(const char* setting, const char* value) override { session_.set(setting, value); }
  void on_abort(Body undo) override { session_.on_abort(std::move(undo)); }

  // Only a PostgreSQL source needs these, and only the extension captures one.
  uint64_t transaction_id() override { throw_needs_extension(); }
  uint64_t wal_written() override { throw_needs_extension(); }
  void make_durable(uint64_t /*mark*/) override { throw_needs_extension(); }
  void commit_durably() override { throw_needs_extension(); }

  void log(const std::string& message) override { notice(message, "00000"); }
  void notice(const std::string& message, std::string_view code) override;
  void warn(const Error& warning) override { listener_.on_notice(warning, true); }
  void show_progress(Oid server, const std::string& table, int64_t done,
                     std::optional<int64_t> estimated) override;
  void clear_progress() noexcept override;

 private:
  [[noreturn]] static void throw_needs_extension();
  void forget_catalogs();
  const std::string& role_name(Oid role);

  Listener listener_;
  Session session_;
  Types types_;
  Tables tables_{types_};
  Adapter adapter_{types_};
  std::map<std::pair<Oid, Oid>, bool> has_rights_;
  std::map<Oid, std::string> role_names_;
  Oid role_ = 0;  // zero for the role that is connected
  bool skips_subtransactions_ = false;
  bool lacks_subtransaction_ = false;  // inside one that was skipped
};

}  // namespace pgsink::remote
