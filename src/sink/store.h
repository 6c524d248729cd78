#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "plan/source_schema.h"
#include "rows/rows.h"
#include "sink/descriptions.h"

namespace pgsink {

struct Relation;
class TableRows;
class TargetTable;

using Oid = uint32_t;
using Body = std::function<void()>;

// An error that the target raised. Only rolling back a subtransaction allows work to go on.
class StoreError : public Error {
 public:
  using Error::Error;

  std::string table;
  std::string constraint;
  std::string column;
};

// A body failed that ran without its subtransaction. Only aborting the transaction undoes its work.
// It is no Error, so that no handler on the way carries on.
class SubtransactionNeeded : public std::exception, public std::nested_exception {};

// One SQL statement, as a Query hands it to the store.
struct SqlStatement {
  const std::string& sql;
  PgsinkRows parameters;
  const PgsinkRows* rows;  // the relation pgsink_rows, if the statement has it
  bool server_encoding;
  bool keep_plan;
};

// The PostgreSQL session that holds the target. Everything outside store/ reaches the target
// through this interface. It is for the main thread only, and never for a destructor.
class Store {
 public:
  // The row lasts until the receiver returns. The receiver must not call the store.
  using Receiver = std::function<void(RowView)>;
  // Takes what run() would have returned. It may throw, and must not call the store.
  using Counted = std::function<void(uint64_t)>;

  virtual ~Store() = default;

  virtual PgsinkSession session() = 0;
  virtual bool has_rights_of(Oid member, Oid role) = 0;
  virtual void check_interrupts() = 0;

  // Returns the number of rows that it wrote, or that it passed to the receiver.
  virtual uint64_t run(const SqlStatement& statement, const Receiver& receiver) = 0;
  // Runs the statement in its turn, but need not wait for it, which saves a remote store a round
  // trip. Its rows, its count or its error then arrive during a later call, at the latest when the
  // enclosing (sub)transaction ends. Without a receiver and a count it can travel with the COMMIT.
  virtual void send(const SqlStatement& statement, Receiver receiver, Counted counted);
  // Returns once all that was sent has been answered.
  virtual void await_sent() {}

  // Locks it until the transaction ends. The description lasts until the next call to the store.
  virtual PgsinkRelation describe_relation(const std::string& schema, const std::string& name,
                                           bool for_writing) = 0;
  // The table must stay where it is for as long as the result lives.
  virtual std::unique_ptr<TableRows> open_rows(TargetTable& table) = 0;
  // Runs `sql`, the CREATE INDEX for a B-tree on these columns, or does its work in a faster way.
  virtual void create_index(const Relation& relation, std::span<const SourceIndex::Part> columns,
                            const std::string& sql);

  virtual PgsinkType describe_type(Oid oid, int32_t typmod) = 0;
  virtual PgsinkType parse_type(const std::string& name) = 0;
  virtual std::string type_name(const PgsinkType& type) = 0;
  // Makes a value of `type` from UTF-8 text, or else from a value of its base type. The result
  // lasts until the next call to the store.
  virtual Datum adapt(const PgsinkType& type, bool from_text, Datum value, bool is_null) = 0;
  // Says which values adapt() is about to get, so that a remote store can ask about all at once.
  virtual void expect_adapting(const TargetTable& /*table*/, const Rows& /*rows*/) {}

  // If the body throws, its work is undone before the exception goes on.
  virtual void subtransaction(const Body& body) = 0;
  // While this is on, subtransaction() only runs its body, which saves a transaction id, and throws
  // SubtransactionNeeded if that fails.
  virtual void skip_subtransactions(bool skip) noexcept = 0;
  // Runs the body as `role`, in a restricted operation, with a safe search_path. To catch what the
  // body throws and go on, put a subtransaction around this.
  virtual void as_role(Oid role, const Body& body) = 0;
  // The value lasts until the enclosing as_role ends.
  virtual void set(const char* setting, const char* value) = 0;

  // Zero until the transaction has written.
  virtual uint64_t transaction_id() = 0;
  // A mark for make_durable(), after every commit whose rows this session has written or locked.
  virtual uint64_t wal_written() = 0;
  virtual void make_durable(uint64_t mark) = 0;
  virtual void commit_durably() = 0;
  // Runs `undo` if the present (sub)transaction aborts. It must not call the store, and may fail.
  virtual void on_abort(Body undo) = 0;

  virtual void log(const std::string& message) = 0;
  // A client tells one kind of notice from another by its SQLSTATE.
  virtual void notice(const std::string& message, std::string_view code = "00000") = 0;
  virtual void warn(const Error& warning) = 0;
  virtual void show_progress(Oid server, const std::string& table, int64_t done,
                             std::optional<int64_t> estimated) = 0;
  // A destructor may call this one.
  virtual void clear_progress() noexcept = 0;
};

// A process writes to one target, so it has one store. It names it as it starts.
void use_store(Store& chosen);
Store& store();

// Gives the calling thread a store of its own, for as long as this lives.
class ThreadStore {
 public:
  explicit ThreadStore(Store& chosen);
  ~ThreadStore();
  ThreadStore(const ThreadStore&) = delete;
  ThreadStore& operator=(const ThreadStore&) = delete;
};

}  // namespace pgsink
