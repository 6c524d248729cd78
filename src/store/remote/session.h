#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/store.h"
#include "store/remote/pipeline.h"
#include "store/remote/stall_watch.h"

namespace pgsink::remote {

using NoticeHandler = std::function<void(const Error& notice, bool is_warning)>;

// The transactions of one connection, which is made again when it has been lost. Nothing that it
// sets outlives a transaction, so it works through a pooler in transaction mode.
class Session {
 public:
  Session(std::string dsn, NoticeHandler on_notice);

  // As of the latest connection.
  const PgsinkSession& facts() const { return facts_; }

  StallWatch& stall() { return stall_; }

  // Connects, unless it is connected. Returns whether the connection is a new one.
  bool connect();
  // Nothing is sent unless the body runs a statement. If it throws, its work is undone first.
  void transaction(const Body& body);
  void subtransaction(const Body& body);
  void on_abort(Body undo) { undo_.push_back(std::move(undo)); }

  // What the body sets lasts until it ends.
  void with_settings(const Body& body);
  void set(const std::string& name, std::string value) { wanted_[name] = std::move(value); }

  // With the transaction begun, and the settings in force for what is added next.
  Pipeline& pipeline();
  // For a COPY that may still be open, and for a flush. It adds nothing.
  Pipeline& idle_pipeline() { return pipeline_.value(); }

 private:
  using Settings = std::map<std::string, std::string>;
  enum class Locks { AreWork, AreNoWork };

  void learn_facts();
  void begin();
  void apply_settings();
  void commit();
  void roll_back(const std::string& savepoint, size_t undo_from);
  std::string about_our_backend(std::string_view what, std::string_view condition) const;
  bool is_at_work(Locks locks) const;

  const std::string dsn_;
  const NoticeHandler on_notice_;
  // Each transaction holds an advisory lock with this key, by which another connection finds it.
  const uint32_t token_;
  std::optional<Pipeline> pipeline_;
  StallWatch stall_;
  PgsinkSession facts_{.is_remote = true};
  Settings defaults_;
  Settings wanted_;
  Settings applied_;
  std::vector<Body> undo_;
  uint64_t savepoints_ = 0;
  bool is_inside_ = false;  // transaction()
  bool has_begun_ = false;
  bool left_transaction_open_ = false;  // on a connection that was lost
};

}  // namespace pgsink::remote
