#include "source/postgres/position.h"

#include <vector>

#include "base/error.h"

namespace pgsink::postgres {

// A follower parses this before each commit, so it avoids the cost of an istream.
std::optional<Position> Position::parse(const std::string& text) {
  // A SQLite server stores its position in the same column, starting with "file ".
  if (text.empty() || text.starts_with("file ")) return std::nullopt;
  std::vector<std::string> words(1);
  for (const char c : text) {
    if (c == ' ') {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  if (words.size() == 6) words.insert(words.end(), {std::string(words[0]), "0"});  // release 1.0
  if (words.size() != 8) {
    throw Error(sqlstate::kDataCorrupted, "pgsink's stored position is damaged",
                "Run pgsink_reload() to load the source again.");
  }
  const auto number = [&](size_t word) { return std::strtoull(words[word].c_str(), nullptr, 10); };
  return Position{.slot = words[1],
                  .history = words[2],
                  .publication = static_cast<uint32_t>(number(3)),
                  .applied = parse_lsn(words[0]),
                  .writer = number(4),
                  .before_writer = parse_lsn(words[5]),
                  .last_change = parse_lsn(words[6]),
                  .target_timeline = static_cast<uint32_t>(number(7))};
}

std::string Position::text() const {
  return fmt::format("{} {} {} {} {} {} {} {}", format_lsn(applied), slot, history, publication,
                     writer, format_lsn(before_writer), format_lsn(last_change), target_timeline);
}

}  // namespace pgsink::postgres
