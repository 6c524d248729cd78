#pragma once

#include <set>
#include <string>

#include "rows/plan_outgrown.h"
#include "sink/table_state.h"
#include "source/request.h"
#include "source/sqlite/source_file.h"

namespace pgsink {

// Fits the plan of a file of kind sqlite to its values and to the target. It remembers which tables
// have outgrown their plan, until a pass has succeeded.
class PlanFitter {
 public:
  explicit PlanFitter(SourceFile& file) : file_(file) {}

  // The plan that a migration would bring about. Changes nothing in the target.
  void look(const Target& target);
  // For a pass. Stores what it decides, and widens the target if the request allows that.
  void prepare(const Target& target, const PassRequest& request, const TableStates& states);

  // Returns whether another attempt is worth making.
  bool note(const PlanOutgrown& outgrown);
  // Warns of what that pass has newly found.
  void pass_succeeded();

 private:
  Findings fit(const Target& target, const PassRequest& request, bool may_alter);

  SourceFile& file_;
  std::set<std::string> outgrown_;
  int restarts_ = 0;
  Findings warnings_;
};

}  // namespace pgsink
