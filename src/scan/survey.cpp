#include "scan/survey.h"

#include <fmt/core.h>

#include <chrono>
#include <map>

#include "scan/source.h"

namespace pgsink {
namespace {

using Clock = std::chrono::steady_clock;

// Opening the file is most of a short query's time, and planning would open it a second time.
constexpr auto kKeptFor = std::chrono::seconds(10);
constexpr int64_t kNotableGrowth = 8;  // one part in so many

struct KeptSurvey {
  Survey survey;
  Clock::time_point expires;
  int64_t file_bytes = 0;
};

std::string key_for(const std::string& path, const ScanRequest& request) {
  std::string key =
      fmt::format("{}{}{}{}", path, '\0', request.source_name, request.refused_is_null);
  for (const ScanColumn& column : request.columns) {
    key.append(1, '\0').append(column.source_name).append(type_name(column.type));
  }
  return key;
}

Survey read_survey(const std::string& path, const ScanRequest& request) {
  Source source(path);
  for (;;) {
    try {
      Table table(source.snapshot(), request);
      Survey found{table.estimate_rows()};
      for (const ScanColumn& column : request.columns) {
        found.lookups.push_back(table.lookup(column));
      }
      return found;
    } catch (const SourceChanged&) {
      if (!source.may_reopen()) throw;
      source.close();
    }
  }
}

}  // namespace

Survey survey(const std::string& path, const ScanRequest& request) {
  static std::map<std::string, KeptSurvey> kept;
  const Clock::time_point now = Clock::now();
  std::erase_if(kept, [now](const auto& entry) { return entry.second.expires < now; });

  const int64_t bytes = FileStamp::of(path).size + FileStamp::of(path + "-wal").size;
  const std::string key = key_for(path, request);
  const auto found = kept.find(key);
  if (found != kept.end() && std::abs(bytes - found->second.file_bytes) < bytes / kNotableGrowth) {
    return found->second.survey;
  }
  return kept.insert_or_assign(key, KeptSurvey{read_survey(path, request), now + kKeptFor, bytes})
      .first->second.survey;
}

}  // namespace pgsink
