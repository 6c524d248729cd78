#include "source/postgres/feed.h"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/quote.h"
#include "sink/shared_status.h"
#include "source/postgres/continuity.h"

namespace pgsink::postgres {
namespace {

using namespace std::chrono_literals;

// The source holds what it decodes from this much WAL in a temporary file.
constexpr Lsn kLargestBacklog = Lsn{512} << 20;
// A follower streams in any case, and would have the source read its WAL twice for little.
constexpr Lsn kSmallestBacklog = Lsn{1} << 20;

constexpr Lsn kSmallestSplitBacklog = Lsn{16} << 20;
// This much of a large backlog decides how all of it is read.
constexpr Lsn kSample = Lsn{512} << 10;
constexpr int kLongMessageBytes = 1024;

constexpr auto kStatusInterval = 1s;
// How long the session of a reader that has just left may take to end.
constexpr auto kSlotReleaseWait = 3s;

bool lacks_room(const SourceError& error) { return error.sqlstate.starts_with("53"); }

}  // namespace

Feed::Feed(const Login& login, const Server& server, const Position& position, Lsn durable,
           Lsn goal, bool following)
    : source_(login, Connection::Use::Replication),
      publication_(position.slot),
      slot_(position.slot),
      reached_(position.applied) {
  require_same_timeline(server.name(), position, Timeline::of(source_));
  take_slot(server, durable, following);
  if (goal > reached_ + (following ? kSmallestBacklog : 0)) {
    read_backlog(std::min(goal, reached_ + kLargestBacklog));
  }
}

void Feed::take_slot(const Server& server, Lsn durable, bool following) {
  const Slot slot(source_, slot_);
  const bool has_follower = !following && shared_status().follower_of(server.oid);
  const Clock::time_point deadline = Clock::now() + (has_follower ? 0s : kSlotReleaseWait);
  SlotStatus status = slot.status();
  for (; status.active && Clock::now() < deadline; status = slot.status()) pause_briefly();

  if (!status.active || following) return slot.confirm(status, durable);
  slot_ = temporary_slot_name(source_, publication_);
  copy_slot(source_, publication_, slot_, Lifetime::Temporary);
  if (status.confirmed >= durable) return;
  source_.long_query(advance_sql(slot_, durable));
}

std::string Feed::messages_sql(const std::string& slot, Lsn end) const {
  return fmt::format(
      "pg_logical_slot_peek_binary_changes({}, '{}', NULL, 'proto_version', '1',"
      " 'publication_names', {})",
      quote_literal(slot), format_lsn(end), quote_literal(publication_));
}

std::string Feed::backlog_query(const std::string& slot, Lsn end) const {
  return fmt::format("COPY (SELECT data FROM {}) TO STDOUT (FORMAT binary)",
                     messages_sql(slot, end));
}

// A query saves the source some work for each message, but costs it more for each byte.
bool Feed::starts_with_long_messages() {
  try {
    const std::string sql = fmt::format("SELECT FROM {} HAVING avg(octet_length(data)) > {}",
                                        messages_sql(slot_, reached_ + kSample), kLongMessageBytes);
    return !source_.long_query(sql).empty();
  } catch (const SourceError& error) {
    if (!lacks_room(error)) throw;
    return true;
  }
}

// Such a query sends nothing until it has decoded everything. So a large backlog is read in two
// parts, and the second is decoded while the first is applied.
void Feed::read_backlog(Lsn end) {
  const bool is_large = end - reached_ >= kSmallestSplitBacklog;
  if (is_large && starts_with_long_messages()) return;
  const Lsn split = reached_ + (end - reached_) / 5 * 2;
  const bool in_two = is_large && decode_ahead(split, end);
  backlog_end_ = in_two ? split : end;
  source_.start_copy(backlog_query(slot_, backlog_end_));
  stage_ = Stage::Backlog;
}

// Returns false if the source has no slot or connection to spare.
bool Feed::decode_ahead(Lsn from, Lsn end) {
  try {
    Connection& ahead = second_part_.emplace(source_.login(), Connection::Use::Queries);
    const std::string copy = temporary_slot_name(ahead, publication_);
    copy_slot(ahead, slot_, copy, Lifetime::Temporary);
    ahead.send(advance_sql(copy, from) + "; " + backlog_query(copy, end));
    second_part_end_ = end;
    return true;
  } catch (const SourceError&) {
    second_part_.reset();
    return false;
  }
}

bool Feed::turn_to_second_part() {
  if (backlog_end_ >= second_part_end_) return false;
  backlog_end_ = second_part_end_;
  row_.clear();
  second_part_->await_copy();
  return true;
}

void Feed::stream() {
  if (stage_ != Stage::Between) return;
  source_.start_copy(
      fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                  quote_name(slot_), format_lsn(reached_), quote_literal(publication_)));
  stage_ = Stage::Stream;
}

const Message* Feed::peek() {
  while (!has_message_ && stage_ != Stage::Between) {
    const auto bytes = stage_ == Stage::Stream ? next_of_stream() : next_of_backlog();
    if (!bytes) break;
    message_.parse(*bytes);
    if (message_.kind == Message::Kind::Commit) reached_ = std::max(reached_, message_.lsn);
    if (message_.kind == Message::Kind::Relation) {
      layouts_[message_.table] = message_.layout;
      redescribed_.insert(message_.table);
    }
    has_message_ = true;
  }
  return has_message_ ? &message_ : nullptr;
}

const Layout& Feed::layout(uint32_t table) const {
  const auto found = layouts_.find(table);
  if (found == layouts_.end()) throw malformed("a change to a table that it has not described");
  return found->second;
}

std::optional<std::string_view> Feed::next_of_backlog() {
  try {
    do {
      Connection& part = backlog_end_ == second_part_end_ ? *second_part_ : source_;
      while (const auto message = part.read_copy()) {
        if (parse_copy_row(*message, row_)) return row_.at(0).bytes;
      }
      reached_ = std::max(reached_, backlog_end_);
    } while (turn_to_second_part());
  } catch (const SourceError& error) {
    // It had no room for the temporary file, which it fills before it sends the first row.
    if (!lacks_room(error) || !row_.empty()) throw;
  }
  second_part_.reset();
  stage_ = Stage::Between;
  return std::nullopt;
}

std::optional<std::string_view> Feed::next_of_stream() {
  if (Clock::now() >= asked_at_ + status_interval()) send_status(0, true);
  while (const auto message = source_.poll_copy()) {
    awaits_reply_ = false;
    WireReader in(*message);
    const char kind = in.read<char>();
    const auto lsn = in.read<Lsn>();
    if (kind == 'w') {
      in.bytes(sizeof(Lsn) + sizeof(int64_t));
      return in.rest();
    }
    if (kind != 'k') throw malformed("a stream message of an unknown kind");
    reached_ = std::max(reached_, lsn);
    in.bytes(sizeof(int64_t));
    // A source that is shutting down waits for this answer, and wants its own LSN in it.
    received_ = lsn;
    if (in.read<char>() != 0) send_status(0, false);
  }
  if (!source_.is_copying()) {
    throw SourceError(sqlstate::kConnectionFailure, "the source ended the stream",
                      "Try again once the source is back.");
  }
  if (awaits_reply_) source_.expect_input();
  return std::nullopt;
}

// A healthy source must get the chance to answer well within the timeout.
Clock::duration Feed::status_interval() const {
  const Clock::duration timeout = source_.login().timeout;
  return timeout == 0s ? kStatusInterval : std::min<Clock::duration>(kStatusInterval, timeout / 4);
}

void Feed::confirm(Lsn durable) {
  send_status(durable, false);
  // The position is withdrawn at once. Otherwise synchronous_standby_names = '*' would make the
  // source's commits wait for us.
  send_status(0, false);
}

// Without a durable position the source moves no slot, and takes `received_` as our progress.
void Feed::send_status(Lsn durable, bool wants_reply) {
  std::string status = "r";
  for (const Lsn lsn : {received_, durable, durable}) append_bytes(status, htobe64(lsn));
  append_bytes(status, htobe64(static_cast<uint64_t>(current_instant())));
  append_bytes(status, wants_reply);
  source_.write_copy(status);
  if (!wants_reply) return;
  asked_at_ = Clock::now();
  awaits_reply_ = true;
}

}  // namespace pgsink::postgres
