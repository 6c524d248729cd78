#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/choices.h"
#include "source/sqlite/table_values.h"

namespace pgsink {

// What fitting the tables of one plan needs.
struct Fitting {
  Snapshot& snapshot;
  const SourceSchema& schema;
  const Target& target;
  const Choices& choices;
  bool may_alter;  // Whether a migration will follow, so that the plan may differ from the target.
  bool is_dry_run;
};

// Chooses the types, time formats and key of one table of kind sqlite. It goes by the target table,
// by the stored choices, and where those leave something open by the source's values.
class TableFitter {
 public:
  // With `reads_all`, every value counts. Otherwise a sample stands for the undecided columns.
  TableFitter(const Fitting& fitting, TablePlan& table, bool reads_all);

  // Changes only the plan. Returns what doctor shows of the result.
  Findings fit();

 private:
  std::string chosen(const std::string& column, const char* subject) const;
  void choose(const std::string& column, const char* subject, const std::string& value);
  void note_maker();
  void adopt(const ColumnPlan& column, const Relation::Column& present);

  const Relation::Column* present(const ColumnPlan& column) const;
  bool is_ours(const ColumnPlan& column) const;
  Type type_so_far(const ColumnPlan& column) const;
  std::optional<TimeFormat> stored_format(const ColumnPlan& column) const;
  bool needs_values(const ColumnPlan& column) const;
  void read_values();

  bool may_change(const ColumnPlan& column) const;
  void fit_column(size_t index);
  TimeFormat time_format(const ColumnPlan& column) const;
  std::vector<Type> open_types(const ColumnPlan& column, Type type) const;
  Type fitting_type(const ColumnPlan& column, TimeFormat format);
  Type widen(ColumnPlan& column, Type wanted, TimeFormat format);
  void settle_time_format(size_t index, TimeFormat format);

  bool may_use_rowid() const;
  void fit_key();
  void report(Severity severity, std::string message, std::string hint = "");
  void report_pending(const std::string& what, const std::string& obstacle, const std::string& sql);

  const Fitting& fitting_;
  TablePlan& table_;
  const bool reads_all_;
  const std::optional<Relation> relation_;
  std::optional<TableValues> values_;
  std::set<std::string> undecided_;  // the columns whose values have been read for their own sake
  Findings findings_;
};

}  // namespace pgsink
