#pragma once

#include <list>
#include <set>

#include "source/sqlite/file_set/file_queue.h"
#include "source/sqlite/sqlite_source.h"

namespace pgsink {

// Makes one file's part of a pass over a set, as if it were the server's only source, and keeps
// that file's trouble to itself.
class FileVisitor {
 public:
  struct Visit {
    FileState state;
    std::optional<int64_t> stamp;  // if nothing is left to do while the file stays as it is
    PassResult result;
    std::optional<Error> error;
    bool is_locked = false;          // nothing was done, and `error` says why
    bool has_hidden_commit = false;  // its owner was in the middle of a commit
  };

  FileVisitor(const Server& server, const FilePattern& pattern)
      : server_(server), pattern_(pattern) {}

  // Throws only what concerns the whole pass, such as a cancel or a lost connection.
  Visit visit(const Target& target, const FileState& file, const PassRequest& request);
  void forget_target() { recent_.clear(); }

  // Has each table of the visited files. Where files differ, the one with more columns counts.
  const Plan& merged_plan() const { return merged_plan_; }
  bool has_seen(int64_t schema) const { return schemas_.contains(schema); }

 private:
  // For a lock that was taken since the first look at the file. The other files are waiting.
  static constexpr std::chrono::milliseconds kPatience{150};

  struct Opened {
    explicit Opened(Server of_file) : server(std::move(of_file)), source(server, kPatience) {}

    const Server server;
    SqliteSource source;
  };

  void copy(const Target& target, const PassRequest& request, Visit& visit);
  Opened& open(const std::string& instance, const std::string& path);
  int64_t note_plan(const SourceFile& file);

  const Server& server_;
  const FilePattern& pattern_;
  std::list<Opened> recent_;  // the latest first; they hold memory, but no descriptor
  Plan merged_plan_;
  std::set<int64_t> schemas_;
};

// The request's table names, less those that the plan lacks. Files may be at different versions, so
// that is no error.
std::optional<std::vector<std::string>> known_tables(const PassRequest& request, const Plan& plan);

// A server like this one for each of its SQLite files. Those that cannot be read are among them.
std::vector<Server> servers_of_files(const Server& server);
Error no_match_error(const Server& server);

}  // namespace pgsink
