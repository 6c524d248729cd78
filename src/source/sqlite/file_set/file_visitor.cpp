#include "source/sqlite/file_set/file_visitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/quote.h"
#include "sink/constraints.h"
#include "source/sqlite/file/database_stamp.h"

namespace pgsink {
namespace {

using Health = FileState::Health;

constexpr size_t kRecentFiles = 16;
// Long enough for a commit to end, and for the file's time to settle.
constexpr std::chrono::milliseconds kGlance(15);

Server server_of_file(Server server, const std::string& instance, const std::string& path) {
  server.settings = settings_of_file(std::move(server.settings), instance, path);
  return server;
}

// A file that cannot be read counts as a database, so that its error is reported.
bool may_be_database(const std::string& path) {
  constexpr char kMagic[] = "SQLite format 3";
  std::error_code failed;
  if (!std::filesystem::is_regular_file(path, failed)) return static_cast<bool>(failed);
  try {
    char start[sizeof kMagic];
    return ReadOnlyFile(path).read(start, 0) && std::ranges::equal(start, kMagic);
  } catch (const Error&) {
    return true;
  }
}

bool is_missing(const std::string& path) {
  std::error_code failed;
  return std::filesystem::status(path, failed).type() == std::filesystem::file_type::not_found;
}

bool concerns_whole_pass(const Error& error) {
  if (dynamic_cast<const ServerAltered*>(&error) != nullptr) return true;
  if (dynamic_cast<const StoreError*>(&error) == nullptr) {
    return error.sqlstate == sqlstate::kQueryCanceled || error.sqlstate.starts_with("08");
  }
  return is_interruption(error) || error.sqlstate.starts_with("53");
}

}  // namespace

FileVisitor::Visit FileVisitor::visit(const Target& target, const FileState& file,
                                      const PassRequest& request) {
  Visit visit{file};
  visit.state.stamp.reset();
  visit.state.last_error.clear();
  try {
    copy(target, request, visit);
  } catch (const Error& error) {
    if (concerns_whole_pass(error)) throw;
    visit.is_locked |= error.sqlstate == sqlstate::kLockNotAvailable;
    const bool is_replaced = dynamic_cast<const NeedsReload*>(&error) != nullptr;
    visit.state.health = is_replaced ? Health::NeedsReload : Health::Failing;
    visit.error = error;
  }
  return visit;
}

void FileVisitor::copy(const Target& target, const PassRequest& request, Visit& visit) {
  FileState& state = visit.state;
  const Instant started = current_instant();
  const DatabaseStamp stamp = DatabaseStamp::of(state.path);
  const auto note_stamp = [&] {
    visit.stamp = stamp.hash;
    if (stamp.is_settled) state.stamp = stamp.hash;
  };
  const std::optional<std::string> path = pattern_.resolve(state.path);
  // One that was copied before is a database whatever it looks like now, and is never forgotten.
  const bool was_copied = !state.position.empty();
  if (pattern_.instance_of(state.path) != state.instance || is_missing(state.path)) {
    state.health = was_copied ? Health::Gone : Health::New;
    return;
  }
  if (!path || (!was_copied && !may_be_database(*path))) {
    state.health = was_copied ? Health::Gone : Health::Other;
    return note_stamp();
  }
  try {
    visit.has_hidden_commit = FileImage::open(*path, Protection::None, kGlance)->has_later_commit();
  } catch (const Error& error) {
    if (!error.sqlstate.starts_with("55")) throw;
    // The pass itself knows how to read a file that is written all the time.
    visit.is_locked = DatabaseStamp::of(state.path).hash == stamp.hash;
    if (visit.is_locked) throw;
    visit.has_hidden_commit = true;
  }

  Opened& file = open(state.instance, *path);
  PassRequest own = request;
  if (own.tables) own.tables = known_tables(request, file.source.plan());
  SourceState position{.position = state.position};
  visit.result = file.source.pass(Target(target, file.server), position, own);
  state.health = Health::Current;
  state.position = std::move(position.position);
  state.schema = note_plan(file.source.file());
  if (own.tables || visit.result.unfinished) return;
  state.last_pass_at = started;
  const bool may_retry_rows =
      file.source.had_rows_to_retry() || visit.result.total(&Tally::quarantined) > 0;
  if (!visit.has_hidden_commit && own.depth != Depth::Quick && !may_retry_rows) {
    note_stamp();
  }
}

FileVisitor::Opened& FileVisitor::open(const std::string& instance, const std::string& path) {
  const auto found = std::ranges::find_if(recent_, [&](const Opened& file) {
    return file.server.settings.instance == instance && file.server.settings.database == path;
  });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return recent_.front();
  }
  if (recent_.size() == kRecentFiles) recent_.pop_back();
  return recent_.emplace_front(server_of_file(server_, instance, path));
}

int64_t FileVisitor::note_plan(const SourceFile& file) {
  const auto schema = static_cast<int64_t>(file.trees().definitions());
  if (!schemas_.insert(schema).second) return schema;
  for (const std::string& name : file.plan().absent) {
    if (std::ranges::count(merged_plan_.absent, name) == 0) merged_plan_.absent.push_back(name);
  }
  std::vector<TablePlan>& merged = merged_plan_.tables;
  for (const TablePlan& table : file.plan().tables) {
    const auto known = std::ranges::lower_bound(merged, table.name, {}, &TablePlan::name);
    if (known == merged.end() || known->name != table.name) {
      merged.insert(known, table);
    } else if (table.columns.size() > known->columns.size()) {
      *known = table;
    }
  }
  return schema;
}

std::optional<std::vector<std::string>> known_tables(const PassRequest& request, const Plan& plan) {
  std::optional<std::vector<std::string>> names = request.tables;
  if (!names) return names;
  std::erase_if(*names, [&](const std::string& name) {
    return std::ranges::none_of(plan.tables,
                                [&](const TablePlan& table) { return is_called(table, name); });
  });
  return names;
}

std::vector<Server> servers_of_files(const Server& server) {
  const FilePattern pattern(server.settings);
  std::vector<Server> servers;
  for (const auto& [instance, match] : pattern.find()) {
    const std::optional<std::string> path = pattern.resolve(match);
    if (path && may_be_database(*path)) servers.push_back(server_of_file(server, instance, *path));
  }
  if (servers.empty()) throw no_match_error(server);
  return servers;
}

Error no_match_error(const Server& server) {
  const std::vector<std::string> closed = FilePattern(server.settings).closed_directories();
  return {sqlstate::kUndefinedFile,
          fmt::format("\"{}\" matches no SQLite file", server.settings.databases),
          closed.empty()
              ? "Check the pattern. A wildcard follows no symbolic link."
              : fmt::format("Let this process read the directory {}.", quote_shell(closed[0]))};
}

}  // namespace pgsink
