#include "sink/source_state.h"

#include <fmt/core.h>

#include <vector>

#include "base/join.h"
#include "base/quote.h"

namespace pgsink {
namespace {

// The layout and meaning of pgsink's own tables. docs/architecture.md describes it.
constexpr int64_t kFormat = 2;

std::string_view halt_name(Halt halt) {
  if (halt == Halt::None) return "";
  return halt == Halt::Stopped ? "stopped" : "needs_reload";
}

Halt halt_named(std::string_view name) {
  if (name.empty()) return Halt::None;
  return name == halt_name(Halt::Stopped) ? Halt::Stopped : Halt::NeedsReload;
}

// Where this process last wrote a state row. While a long transaction holds back vacuum, the way
// through the index passes every earlier version of the row, and a follower makes one for each
// pass.
std::string latest_version;

// A version that has been replaced, or that is another server's by now, is not found. The
// expression keeps the planner from choosing the index.
constexpr const char* kByVersion = "server || '' = $1 AND ctid = $2::tid";
constexpr const char* kByName = "server = $1";

// The condition and the clauses after it are `rest`.
std::optional<SourceState> select_state(const Target& target, const std::string& rest) {
  std::optional<SourceState> state;
  int64_t format = kFormat;
  bool is_cut_over = false;
  const bool has_minute = target.sources->column("minute_passes") != nullptr;
  const std::string minute = ", minute_started_at, minute_microseconds, minute_passes, minute_rows";
  target
      .query(target.sources,
             "SELECT {instance}, followed_by, halt, position, last_pass_at, last_pass_microseconds,"
             " last_pass_rows, last_error, passes_total, pass_errors_total, rows_written_total,"
             " rows_quarantined_total, format, retained_wal_bytes" +
                 (has_minute ? minute : "") + " FROM {table} WHERE " + rest)
      .text(target.server().name())
      .text_or_null(latest_version)
      .run([&](RowView row) {
        state = {row.text(0),
                 row.text(1),
                 halt_named(row.bytes(2)),
                 row.text(3),
                 row.optional_integer(4),
                 row.integer(5),
                 row.integer(6),
                 row.text(7),
                 row.integer(8),
                 row.integer(9),
                 row.integer(10),
                 row.integer(11),
                 row.optional_integer(13)};
        format = row.integer(12);
        is_cut_over = row.bytes(2) == kCutOverHalt;
        if (!has_minute || row.is_null(14)) return;
        state->minute = {row.integer(14), row.integer(15), row.integer(16), row.integer(17)};
      });
  if (is_cut_over) throw cut_over_error(target.server());
  if (format > kFormat) {
    throw Error(sqlstate::kFeatureNotSupported,
                fmt::format("a newer pgsink wrote the state in {}", target.sources->name),
                "Install that release, or a later one.");
  }
  if (state && state->instance != target.settings().instance) {
    // A new instance starts afresh.
    state->instance = target.settings().instance;
    state->last_pass_at.reset();
    if (state->halt == Halt::NeedsReload) state->halt = Halt::None;
  }
  return state;
}

void insert_state(const Target& target) {
  const Server& server = target.server();
  // This pass may have waited for the cutover, which removed the row.
  require_not_cut_over(find_server(server.oid).value_or(server));
  require_no_stray_copy(target);
  if (target.history) {
    target
        .query(target.history,
               "UPDATE {table} SET server = $1 WHERE server IN (SELECT server FROM {sources} WHERE "
               "identity = $2)")
        .text(server.name())
        .text(server.identity())
        .run();
  }
  const uint64_t renamed =
      target.query(target.sources, "UPDATE {table} SET server = $1 WHERE identity = $2")
          .text(server.name())
          .text(server.identity())
          .run();
  if (renamed > 0) return;
  target
      .query(target.sources,
             "INSERT INTO {table} (server, {instance}, format, identity) VALUES ($1, $2, $3, $4)"
             " ON CONFLICT DO NOTHING")
      .text(server.name())
      .text(server.settings.instance)
      .integer(kFormat)
      .text(server.identity())
      .run();
}

std::vector<std::string> schemas_with_own_state(const std::string& table) {
  std::vector<std::string> schemas;
  Query(
      "SELECT n.nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
      " WHERE c.relname = $1 AND c.relkind = 'r' AND pg_get_userbyid(c.relowner) = current_user"
      " AND has_schema_privilege(n.oid, 'USAGE')")
      .text(table)
      .run([&](RowView row) { schemas.push_back(row.text(0)); });
  return schemas;
}

// Returns whether the row was found.
bool update_state(const Target& target, const SourceState& state, const std::string& condition) {
  Query update = target.query(
      target.sources,
      "UPDATE {table} SET {instance} = $3, identity = $4, followed_by = $5, halt = $6,"
      " position = $7, last_pass_at = $8, last_pass_microseconds = $9, last_pass_rows = $10,"
      " last_error = $11, passes_total = $12, pass_errors_total = $13, rows_written_total = $14,"
      " rows_quarantined_total = $15, retained_wal_bytes = $16, format = $17,"
      " minute_started_at = $18, minute_microseconds = $19, minute_passes = $20, minute_rows = $21,"
      " last_contact_at = clock_timestamp(), clock_offset = clock_timestamp() - $22 WHERE " +
          condition + " RETURNING ctid::text");
  update.text(target.server().name())
      .text_or_null(latest_version)
      .text(state.instance)
      .text(target.server().identity())
      .text_or_null(state.followed_by)
      .text_or_null(halt_name(state.halt))
      .text_or_null(state.position)
      .instant(state.last_pass_at)
      .integer(state.last_pass_microseconds)
      .integer(state.last_pass_rows)
      .text_or_null(state.last_error)
      .integer(state.passes_total)
      .integer(state.pass_errors_total)
      .integer(state.rows_written_total)
      .integer(state.rows_quarantined_total)
      .integer(state.retained_wal_bytes)
      .integer(kFormat)
      .instant(state.minute.passes > 0 ? std::optional(state.minute.started_at) : std::nullopt)
      .integer(state.minute.microseconds)
      .integer(state.minute.passes)
      .integer(state.minute.rows_changed)
      .instant(current_instant());
  if (!store().session().is_remote) {
    return update.run([](RowView row) { latest_version = row.text(0); }) > 0;
  }
  // This travels with the COMMIT, so the row's version stays unknown.
  update.send();
  return true;
}

// Tries the latest version, if there is one, and then the server's name.
template <typename Attempt>
auto find_state_row(const Attempt& attempt) {
  if (!latest_version.empty()) {
    if (auto found = attempt(kByVersion)) return found;
  }
  return attempt(kByName);
}

}  // namespace

std::optional<SourceState> read_source_state(const Target& target) {
  if (!target.sources) return std::nullopt;
  return find_state_row([&](const std::string& where) { return select_state(target, where); });
}

SourceState lock_source_state(const Target& target) {
  const auto lock = [&](const std::string& where) {
    return select_state(target, where + " FOR UPDATE");
  };
  if (std::optional<SourceState> state = find_state_row(lock)) return *state;
  insert_state(target);
  return lock(kByName).value();
}

void write_source_state(const Target& target, const SourceState& state) {
  find_state_row([&](const std::string& where) { return update_state(target, state, where); });
}

void require_no_stray_copy(const Target& target) {
  const Server& server = target.server();
  const Settings& settings = server.settings;
  const std::string table = settings.prefix() + "_sync_source";
  for (const std::string& schema : schemas_with_own_state(table)) {
    std::string old_name;
    std::string instance;
    target
        .query(Relation::find(schema, table, Intent::Read),
               "SELECT server, {instance} FROM {table} WHERE identity = $1 AND server <> $2")
        .text(server.identity())
        .text(server.name())
        .run([&](RowView row) {
          old_name = row.text(0);
          instance = row.text(1);
        });
    if (old_name.empty()) continue;
    std::vector<std::string> options;
    if (schema != settings.schema && !server.sets("schema")) {
      options.push_back("ADD schema " + quote_literal(schema));
    }
    if (settings.has_instance_column && instance != settings.instance && !server.sets("instance")) {
      options.push_back("ADD instance " + quote_literal(instance));
    }
    if (options.empty()) continue;
    throw Error(sqlstate::kNotInPrerequisiteState,
                fmt::format("server \"{}\" was renamed from \"{}\", and would start a second copy",
                            server.name(), old_name),
                fmt::format("To go on with the first, run ALTER SERVER {} OPTIONS ({}).",
                            quote_name(server.name()), join(options, ", ")),
                "The options \"schema\" and \"instance\" default to the server's name.");
  }
}

}  // namespace pgsink
