#include "source/sqlite/file/paths.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/quote.h"

namespace pgsink {
namespace {

namespace fs = std::filesystem;

bool is_denied(const fs::path& path, int mode) {
  return access(path.c_str(), mode) != 0 && errno == EACCES;
}

std::string os_user() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? entry.pw_name : std::to_string(geteuid());
}

// What lies behind a closed directory cannot be seen, so the command covers all of it.
std::string grant_command(const fs::path& file) {
  const std::string user = quote_shell(os_user());
  const fs::path directory = file.parent_path();
  std::string closed_parents;
  fs::path parent;
  for (const fs::path& part : directory.parent_path()) {
    parent /= part;
    if (is_denied(parent, X_OK)) closed_parents += " " + quote_shell(parent.string());
  }
  std::string command;
  if (!closed_parents.empty()) {
    command = fmt::format("setfacl -m u:{}:x{} && ", user, closed_parents);
  }
  command += fmt::format("setfacl -m u:{}:rx {}", user, quote_shell(directory.string()));
  // SQLite gives a new -wal and -shm the database's mode but not its ACL, hence the default ACL.
  if (!is_denied(directory, X_OK)) {
    command += fmt::format(" && setfacl -d -m u:{0}:r {1} && setfacl -m u:{0}:r {2}*", user,
                           quote_shell(directory.string()), quote_shell(file.string()));
  }
  return command;
}

}  // namespace

std::string real_path(const std::string& path) {
  std::error_code failed;
  const fs::path resolved = fs::canonical(path, failed);
  return failed ? path : resolved.string();
}

void require_readable(const std::string& path) {
  const std::string file = real_path(path);
  for (const char* suffix : {"", "-wal", "-shm"}) {
    if (is_denied(file + suffix, R_OK)) {
      throw Error(sqlstate::kInsufficientPrivilege,
                  fmt::format("could not read \"{}{}\": permission denied for OS user {}", file,
                              suffix, os_user()),
                  grant_command(file), "Run the command in the hint as root or the file's owner.");
    }
  }
  std::error_code failed;
  const fs::file_status status = fs::status(file, failed);
  constexpr const char* kHint =
      "Set the server's option \"database\" to the file's path on the PostgreSQL host.";
  if (failed) {
    throw Error(sqlstate::kUndefinedFile,
                fmt::format("could not open \"{}\": {}", path, failed.message()), kHint);
  }
  if (!fs::is_regular_file(status)) {
    throw Error(sqlstate::kWrongObjectType, fmt::format("\"{}\" is not a regular file", path),
                kHint);
  }
}

}  // namespace pgsink
