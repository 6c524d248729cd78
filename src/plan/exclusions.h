#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"
#include "plan/config.h"
#include "plan/plan.h"

namespace pgsink {

// Judges the names in an exclude_columns that match no column. One that resembles a copied column
// is an error, or the column that was meant would get out. Any other is a warning: the column may
// be gone, or yet to come. It points into what it is given.
class ExclusionCheck {
 public:
  void allow(const std::vector<std::string_view>& names);
  void allow(const CatalogEntry& entry);
  void note_copied(const std::vector<ColumnPlan>& columns);

  // `table` is empty for the defaults.
  void run(const std::vector<Named>& excluded, const std::string& table, Findings& findings) const;

 private:
  std::vector<std::string_view> allowed_;
  std::vector<std::string_view> copied_;
};

}  // namespace pgsink
