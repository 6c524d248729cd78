#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

// Why a row in the quarantine must be looked at again although the source has not changed it.
enum class Retry : uint8_t {
  Never,     // Only a change in the source can mend it.
  Blocked,   // The target rejects it, and pgsink can tell so without writing.
  Unknown,   // The target rejected it, and only another write can tell whether it still does.
  Archived,  // It was repaired, and has left the source. Its entry goes when the target's row does.
};

struct QuarantineEntry {
  std::string row_key;  // for people
  std::string_view message;
  std::string_view row_data;     // JSON; empty if the row was not described
  std::string_view hex_columns;  // JSON: which of its values are spelled \x…
  bool repaired = false;
  bool key_refused = false;
  Retry retry = Retry::Never;
  // These find the row in the source again.
  std::string_view source_key;
  std::optional<int64_t> source_rowid;
  std::optional<int64_t> write_hash;  // of the write that the target rejected
};

// The entry that the quarantine holds under a row's key, and how it compares with a new one.
struct StoredEntry {
  int64_t id = 0;
  bool repaired = false;
  bool key_refused = false;
  Retry retry = Retry::Never;
  bool same_message = false;
  bool same_data = false;
  bool same_locator = false;
  std::optional<int64_t> write_hash;
};

// What the applier needs of one table's quarantine.
class QuarantineLog {
 public:
  virtual ~QuarantineLog() = default;

  // When it was first asked anything.
  virtual bool had_entries() = 0;
  // One result for each entry.
  virtual std::vector<std::optional<StoredEntry>> find(
      std::span<const QuarantineEntry> entries) = 0;

  virtual void add(std::span<const QuarantineEntry> entries) = 0;
  // `is_news` gives the entry a new time.
  virtual void replace(int64_t id, const QuarantineEntry& entry, bool is_news) = 0;
  virtual void remove(std::span<const int64_t> ids) = 0;
  // The row has left the source, and its entry stays. `source_key` may be empty.
  virtual void keep(int64_t id, Retry retry, std::string_view source_key) = 0;
};

}  // namespace pgsink
