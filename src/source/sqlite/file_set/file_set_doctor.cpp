#include "source/sqlite/file_set/file_set_doctor.h"

#include <fmt/core.h>

#include "source/sqlite/file_set/file_pattern.h"

namespace pgsink {
namespace {

constexpr size_t kMostPathsNamed = 5;

void add_paths(Findings& findings, const std::vector<std::string>& paths, std::string_view problem,
               const std::string& hint) {
  for (size_t n = 0; n < std::min(paths.size(), kMostPathsNamed); ++n) {
    const size_t more = n + 1 == kMostPathsNamed ? paths.size() - kMostPathsNamed : 0;
    findings.push_back({Severity::Warning, "",
                        fmt::format("\"{}\" {}{}", paths[n], problem,
                                    more > 0 ? fmt::format("; so are {} more", more) : ""),
                        hint});
  }
}

std::string gist(std::string message, const Settings& file) {
  for (const std::string& name : {file.database, '"' + file.instance + '"'}) {
    for (size_t at = 0; (at = message.find(name, at)) != std::string::npos;)
      message.erase(at, name.size());
  }
  std::erase_if(message, [](char c) { return c >= '0' && c <= '9'; });
  return message;
}

}  // namespace

Findings examine_pattern(const Settings& settings) {
  const FilePattern pattern(settings);
  Findings findings;
  add_paths(findings, pattern.closed_directories(), "is passed over, since it cannot be read",
            "If it has files to copy, let this process read it, with setfacl for instance.");
  std::vector<std::string> links;
  for (const auto& [instance, path] : pattern.find()) {
    if (!pattern.resolve(path)) links.push_back(path);
  }
  add_paths(findings, links, "is passed over, since a symbolic link leads there",
            "To copy the file, make the pattern match its real path.");
  return findings;
}

void FindingSummary::add(const Settings& file, const Findings& found) {
  ++files_;
  for (const Finding& finding : found) {
    Group& group = groups_[{finding.severity, finding.table, gist(finding.message, file)}];
    if (group.files++ == 0) group = {finding, file.instance, 1};
    group.are_alike &= finding.message == group.first.message;
  }
}

Findings FindingSummary::findings() const {
  Findings summed;
  for (const auto& [key, group] : groups_) {
    Finding& finding = summed.emplace_back(group.first);
    if (group.are_alike && group.files == files_) continue;
    const std::string many = group.files > 1 ? fmt::format("{} files, such as ", group.files) : "";
    finding.message = fmt::format("{}instance \"{}\": {}", many, group.instance, finding.message);
  }
  return summed;
}

}  // namespace pgsink
