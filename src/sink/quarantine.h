#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plan/plan.h"
#include "sink/target.h"

namespace pgsink {

struct QuarantineEntry {
  std::string row_key;
  std::string message;
  std::string_view row_data;     // JSON
  std::string_view hex_columns;  // JSON: which of its values are spelled \x…
  bool repaired = false;
  bool key_refused = false;
};

// One table's entries in <prefix>_quarantine, one for each row.
class Quarantine {
 public:
  Quarantine(const Target& target, std::string table) : target_(target), table_(std::move(table)) {}

  // When it was first asked anything.
  bool had_entries();
  std::vector<std::string> refused_keys();

  // These three return whether they changed anything.
  bool record(const QuarantineEntry& entry);
  bool clear(const std::string& row_key);

  // The row is gone from the source. Its entry stays if it holds the only copy of a row that the
  // archive would keep, or the original bytes of one that it does keep.
  bool row_deleted(const std::string& row_key, bool target_keeps_row, bool archive_keeps_all);

  // After every row of the source has been tried: settles the entries that none claimed.
  void drop_unclaimed(Deletes deletes);

 private:
  struct Known {
    bool repaired;
    bool key_refused;
    bool claimed = false;
  };

  Query select(std::string_view tail) const;
  void load(Query& query);
  void load_all();
  Known* find(const std::string& row_key);

  const Target& target_;
  std::string table_;
  std::optional<bool> had_entries_;
  std::unordered_map<std::string, Known> known_;
  bool knows_all_ = false;
  int single_look_ups_ = 0;
};

}  // namespace pgsink
