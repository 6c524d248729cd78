#include "base/file_identity.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <vector>

namespace pgsink {
namespace {

std::optional<std::string> inode_of(const std::filesystem::path& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return std::nullopt;
  return fmt::format("{}:{}", facts.st_dev, facts.st_ino);
}

// One line for each step of the path, as far as this process may go. It is empty if the path ends
// early for another reason, or if the kernel has no name.
std::vector<std::string> steps_to(const std::string& path) {
  std::string kernel;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> kernel)) return {};
  std::vector<std::string> lines;
  std::filesystem::path reached;
  for (const std::filesystem::path& step : std::filesystem::path(path)) {
    const std::optional<std::string> inode = inode_of(reached /= step);
    if (!inode) return errno == EACCES ? lines : std::vector<std::string>();
    lines.push_back(fmt::format("[{} {} {}]", kernel, lines.size(), *inode));
  }
  // The WAL lies beside the file, and a container may have been given only the one of them.
  std::error_code failure;
  const auto folder = inode_of(std::filesystem::canonical(path, failure).parent_path());
  if (!folder || lines.empty()) return {};
  lines.back() += fmt::format("[in {}]", *folder);
  return lines;
}

}  // namespace

std::optional<std::string> file_identity(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) return std::nullopt;
  std::string identity;
  for (const std::string& line : steps_to(path)) identity += line + '\n';
  return identity;
}

bool is_same_file(const std::string& path, const std::string& identity) {
  const std::vector<std::string> steps = steps_to(path);
  return !steps.empty() && identity.find(steps.back()) != std::string::npos;
}

}  // namespace pgsink
