#pragma once

#include <map>
#include <string>
#include <tuple>

#include "plan/plan.h"
#include "sink/target.h"

// <prefix>_sync_choices holds what was decided about the tables of kind sqlite, so that later
// values cannot undo it.
namespace pgsink {

// What a choice is about. A time format belongs to one instance. The others describe the target
// table, which all instances share.
namespace choice {
inline constexpr const char* kMadeBy = "made_by";  // of a table: "pgsink" or "user"
inline constexpr const char* kType = "type";       // the one that pgsink gave a column
// A type, or for a table "rowid", that values call for and the target does not have yet.
inline constexpr const char* kWanted = "wanted";
inline constexpr const char* kHasWords = "has_words";    // Strays were seen among the numbers.
inline constexpr const char* kKeepsType = "keeps_type";  // It had refused rows under release 1.0.
inline constexpr const char* kTimeFormat = "time_format";
}  // namespace choice

class Choices {
 public:
  explicit Choices(const Target& target);

  // Empty if there is none.
  std::string find(const std::string& table, const std::string& column,
                   const std::string& subject) const;

 private:
  std::map<std::tuple<std::string, std::string, std::string>, std::string> values_;
};

// Stores the table's new_choices. The caller holds the schema's lock.
void store_choices(const Target& target, const TablePlan& table);

}  // namespace pgsink
