#include "source/postgres/continuity.h"

#include <fmt/core.h>

#include "base/quote.h"
#include "source/postgres/publication.h"

namespace pgsink::postgres {
namespace {

constexpr const char* kOtherSource =
    "the source is another server than before, or has had a failover";

Lsn follow_failover(const Login& login, const SlotStatus& status, Position& position) {
  const Timeline timeline = Timeline::of(login);
  const std::optional<Lsn> fork = timeline.end_of_ancestor(position.history);
  if (!fork) throw needs_reload(login.server, kOtherSource);
  // Only a failover slot is sure to have kept the old catalog rows that decoding needs.
  if (!status.failover) {
    throw needs_reload(login.server,
                       fmt::format("the source has had a failover, and the new primary has no "
                                   "failover slot \"{}\"",
                                   position.slot));
  }
  if (position.last_change > *fork) {
    throw needs_reload(login.server,
                       fmt::format("the source has had a failover at LSN {}, and has lost changes "
                                   "up to {} that the target has",
                                   format_lsn(*fork), format_lsn(position.last_change)));
  }
  position.history = timeline.text();
  position.rewind(*fork);
  return *fork;
}

}  // namespace

SlotOwner::SlotOwner(const Server& server)
    : server_(server), base_name_(slot_name(server.identity())) {
  Query(
      "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8"
      " WHERE NOT pg_is_in_recovery()")
      .run([&](RowView row) { timeline_ = static_cast<uint32_t>(row.integer(0)); });
}

bool SlotOwner::has_our_name(const Position& position) const {
  return position.slot == base_name_ || position.slot.starts_with(base_name_ + "_t");
}

bool SlotOwner::owns(const Position& position) const {
  return has_our_name(position) &&
         (position.target_timeline == timeline_ || position.target_timeline == 0 || timeline_ == 0);
}

void SlotOwner::require_owner(const Position& position) const {
  if (owns(position)) return;
  if (!has_our_name(position)) {
    throw needs_reload(server_.name(),
                       fmt::format("its rows came through slot \"{}\", which is that of a server "
                                   "that was dropped, or dumped to make this one",
                                   position.slot));
  }
  Position taken_over = position;
  taken_over.target_timeline = timeline_;
  NeedsReload error = needs_reload(
      server_.name(), fmt::format("this cluster is a promoted or restored copy, and slot \"{}\" "
                                  "belongs to the original",
                                  position.slot));
  error.hint += fmt::format(
      " If the original is gone for good, you can instead take its slot over: UPDATE {} SET "
      "position = {} WHERE server = {};",
      qualified_name(server_.settings.schema, server_.settings.prefix() + "_sync_source"),
      quote_literal(taken_over.text()), quote_literal(server_.name()));
  throw error;
}

std::string SlotOwner::slot_for(const std::optional<Position>& position) const {
  if (position && owns(*position)) return position->slot;
  return timeline_ > 1 ? fmt::format("{}_t{}", base_name_, timeline_) : base_name_;
}

std::optional<Lsn> require_continuity(Connection& source, const SlotStatus& status,
                                      Position& position) {
  std::optional<Lsn> fork;
  if (status.timeline != Timeline::number_in(position.history)) {
    fork = follow_failover(source.login(), status, position);
  }
  const auto require = [&](bool holds, fmt::format_string<const std::string&> cause) {
    if (holds) return;
    throw needs_reload(source.login().server, fmt::format(cause, std::as_const(position.slot)));
  };
  require(status.exists, "slot \"{}\" is missing from the source");
  require(status.usable, "slot \"{}\" was invalidated, and the WAL that it needs is gone");
  require(status.confirmed <= position.applied,
          "slot \"{}\" has moved past changes that the target has not seen");
  require(status.flushed >= position.applied,
          "the source's WAL ends before what slot \"{}\" has delivered");
  require(Publication(source, position.slot).oid_if_complete() == position.publication,
          "publication \"{}\" was dropped, or altered to leave out changes, rows or columns");
  return fork;
}

void require_no_slot(const Server& server, const std::string& slot, const SlotStatus& status) {
  if (!status.exists) return;
  throw NeedsReload(
      sqlstate::kDuplicateObject,
      fmt::format(R"(slot "{}" is left over on the source of server "{}")", slot, server.name()),
      fmt::format("Run SELECT pgsink_reload({}), which replaces it.", quote_literal(server.name())),
      "The target holds no position in it: a load crashed as it ended, or its state was dropped.");
}

void require_same_timeline(const std::string& server, const Position& position,
                           const Timeline& timeline) {
  if (!timeline.is(position.history)) throw needs_reload(server, kOtherSource);
}

}  // namespace pgsink::postgres
