#include "source/postgres/replay.h"

#include <fmt/core.h>

#include "source/postgres/refusal.h"
#include "source/postgres/retry.h"

namespace pgsink::postgres {
namespace {

using Kind = Message::Kind;

constexpr size_t kMostPendingBytes = size_t{16} << 20;

}  // namespace

bool Replay::run(const Limits& limits) {
  limits_ = limits;
  try {
    const bool finished = apply_transactions();
    flush();
    return finished;
  } catch (const SourceError&) {
    throw;
  } catch (const Error& error) {
    if (limits_.one_at_a_time || !is_refusal(error)) throw;
    throw RefusedBatch(error);
  }
}

bool Replay::apply_transactions() {
  for (;;) {
    const Message* message = feed_.peek();
    if (message != nullptr && message->kind != Kind::Begin) {
      throw malformed("a change outside a transaction");
    }
    // Transactions come in commit order, so none is missing before the next one.
    applied_ = std::max(applied_, message != nullptr ? message->lsn : feed_.reached());
    if (limits_.goal ? applied_ >= *limits_.goal : message == nullptr) return true;
    if (limits_.ends && Clock::now() >= *limits_.ends) return false;
    if (message != nullptr) {
      apply_transaction();
    } else if (feed_.is_streaming()) {
      feed_.await();
    } else {
      feed_.stream();
    }
  }
}

const Message& Replay::next() {
  feed_.pop();
  store().check_interrupts();
  for (;;) {
    if (const Message* message = feed_.peek()) return *message;
    if (!feed_.is_streaming()) throw malformed("half a transaction");
    feed_.await();
  }
}

void Replay::apply_transaction() {
  transaction_ = feed_.peek()->lsn;
  const bool is_new = transaction_ >= applied_;
  for (bool is_empty = true;; is_empty = false) {
    const Message& message = next();
    if (message.kind == Kind::Commit) {
      applied_ = std::max(applied_, message.lsn);
      if (is_new && !is_empty) last_change_ = message.lsn;
      is_first_ = is_first_ && !is_new;
      return feed_.pop();
    }
    if (!is_new) continue;
    if (message.kind == Kind::Relation) {
      route(message.table).knows_layout = false;
      just_described_ = message.table;
    } else if (message.kind == Kind::Truncate) {
      just_described_.reset();
      truncate(message.truncated);
    } else if (message.is_row_change()) {
      apply_change(message);
    }
  }
}

Replay::Route& Replay::route(uint32_t oid) {
  const auto [found, is_new] = routes_.try_emplace(oid);
  if (is_new) found->second.stream = opener_(oid);
  return found->second;
}

void Replay::apply_change(const Message& change) {
  const uint32_t holder = std::exchange(just_described_, std::nullopt).value_or(change.table);
  // While a captured table was attached as a partition, its changes went by the root's name.
  if (holder != change.table) {
    if (const auto& own = route(holder).stream) throw MustCompare(own->captured());
  }
  auto& [stream, knows_layout, takes_changes] = route(change.table);
  if (stream == nullptr) return;
  if (!std::exchange(knows_layout, true)) {
    if (feed_.take_redescribed(change.table)) recheck_(stream->captured(), change.xid);
    takes_changes = stream->expect(feed_.layout(change.table), transaction_);
  }
  if (!takes_changes) return;
  TableStream& table = *stream;
  if (holder != change.table) table.expect_partition(holder, feed_.layout(holder));
  keep_order(table);
  const PendingRows& pending = table.writer().pending();
  pending_bytes_ -= pending.bytes();
  as_one_change(table, true, [&] { table.apply(change); });
  pending_bytes_ += pending.bytes();
  if (pending_bytes_ > kMostPendingBytes) flush();
}

// A trigger or a foreign key may look at any other table.
void Replay::keep_order(TableStream& stream) {
  const TableStream* last = std::exchange(last_stream_, &stream);
  if (last == nullptr || last == &stream) return;
  if (last->writer().sees_other_tables() || stream.writer().sees_other_tables()) flush();
}

// Tables are truncated one at a time, since they may have different owners. One that a foreign key
// refers to is tried again after the others.
void Replay::truncate(const std::vector<uint32_t>& oids) {
  flush();
  std::vector<TableStream*> waiting;
  for (const uint32_t oid : oids) {
    const auto& stream = route(oid).stream;
    if (stream != nullptr && stream->goes_on(feed_.layout(oid))) waiting.push_back(stream.get());
  }
  const auto try_to_truncate = [](TableStream* stream) {
    try {
      store().subtransaction([&] { stream->writer().truncate(); });
      return true;
    } catch (const StoreError& error) {
      if (error.sqlstate != sqlstate::kForeignKeyViolation) throw;
      return false;
    }
  };
  while (waiting.size() > 1 && std::erase_if(waiting, try_to_truncate) > 0) continue;
  for (TableStream* stream : waiting)
    as_one_change(*stream, false, [&] { stream->writer().truncate(); });
}

void Replay::as_one_change(TableStream& stream, bool is_row, const Body& body) {
  if (!limits_.one_at_a_time) return stream.writer().as_table_role(body);
  try {
    stream.writer().as_table_role(body);
    stream.writer().pending().flush();
  } catch (const Error& error) {
    if (!is_refusal(error)) throw;
    // DDL that can no longer be seen may have rewritten its rows.
    if (stream.captured().source.history.gone_by != 0) throw MustCompare(stream.captured());
    const std::string which =
        fmt::format("{} in the transaction at LSN {}",
                    is_row ? stream.describe_row() : "a TRUNCATE", format_lsn(transaction_));
    throw RefusedChange(refusal(stream.captured(), which, error), transaction_, is_first_);
  }
}

void Replay::flush() {
  each_stream([](TableStream& stream) { stream.writer().pending().flush(); });
  pending_bytes_ = 0;
}

void Replay::each_stream(const std::function<void(TableStream&)>& visit) {
  for (const auto& [oid, route] : routes_) {
    if (route.stream != nullptr) visit(*route.stream);
  }
}

}  // namespace pgsink::postgres
