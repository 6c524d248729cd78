#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "source/postgres/connection.h"
#include "source/postgres/pgoutput.h"
#include "source/postgres/position.h"

namespace pgsink::postgres {

// The slot's messages. A backlog is read through SQL, which the source does several times faster
// than a WAL sender's message at a time; what follows it is streamed. Reading confirms nothing.
class Feed {
 public:
  // `durable` is confirmed first. The backlog ends at `goal`. Only a follower stays on the slot;
  // anyone else who finds it taken reads a temporary copy.
  Feed(const Login& login, const Server& server, const Position& position, Lsn durable, Lsn goal,
       bool following);

  // The next message if it has arrived. It stays the next one until pop().
  const Message* peek();
  void pop() { has_message_ = false; }
  void await() { source_.await_input(); }

  // Every transaction that commits before this has been handed out, unless one is under way.
  Lsn reached() const { return reached_; }
  // As the latest Relation message has it.
  const Layout& layout(uint32_t table) const;
  // Whether such a message has come since the last call. The source sends one after any DDL.
  bool take_redescribed(uint32_t table) { return redescribed_.erase(table) > 0; }

  // Whether it has read from a temporary copy of the slot.
  bool has_read_copy() const { return slot_ != publication_ || second_part_end_ != 0; }
  bool is_streaming() const { return stage_ == Stage::Stream; }
  // Goes on past the backlog, if that has been read.
  void stream();
  void confirm(Lsn durable);

  int descriptor() const { return source_.descriptor(); }

 private:
  enum class Stage { Backlog, Between, Stream };

  void take_slot(const Server& server, Lsn durable, bool following);
  std::string messages_sql(const std::string& slot, Lsn end) const;
  bool starts_with_long_messages();
  std::string backlog_query(const std::string& slot, Lsn end) const;
  void read_backlog(Lsn end);
  bool decode_ahead(Lsn from, Lsn end);
  bool turn_to_second_part();
  std::optional<std::string_view> next_of_backlog();
  std::optional<std::string_view> next_of_stream();
  std::chrono::steady_clock::duration status_interval() const;
  void send_status(Lsn durable, bool wants_reply);

  Connection source_;
  std::string publication_;
  std::string slot_;
  Stage stage_ = Stage::Between;
  Lsn reached_;
  Lsn backlog_end_ = 0;  // of the part that is being read
  std::optional<Connection> second_part_;
  Lsn second_part_end_ = 0;
  Lsn received_ = 0;
  Cells row_;
  Message message_;
  bool has_message_ = false;
  std::unordered_map<uint32_t, Layout> layouts_;
  std::unordered_set<uint32_t> redescribed_;
  std::chrono::steady_clock::time_point asked_at_;  // for a reply
  bool awaits_reply_ = false;
};

}  // namespace pgsink::postgres
