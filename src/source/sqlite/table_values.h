#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>

#include "base/finding.h"
#include "plan/source_schema.h"
#include "source/sqlite/snapshot.h"
#include "values/column_values.h"

namespace pgsink {

class Statement;

// What the values of some columns of one table have shown, for choosing types and time formats.
class TableValues {
 public:
  static constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

  // `columns` has the type so far of each. It reads the first rows, and of a longer table some more
  // at even steps and at the end. Unless it is to read all rows, it reads few pages however wide
  // they are.
  TableValues(Snapshot& snapshot, const SourceSchema& schema, const SourceTable& table,
              const std::map<std::string, Type>& columns, int64_t first_rows);

  const ColumnValues& of(const std::string& column) const { return columns_.at(column); }
  bool has(const std::string& column) const { return columns_.contains(column); }
  bool is_complete() const { return is_complete_; }

  // From the column's numbers. Where they leave doubt, or there are none, it goes by `likely`, by
  // the file's writer if that can be recognised, or by the table's other times.
  TimeFormat time_format(const std::string& column, std::optional<TimeUnit> likely = {}) const;
  bool has_doubtful_times() const;

 private:
  std::optional<TimeUnit> usual_unit() const;
  bool read(Snapshot& snapshot, Statement& query, int64_t rows);
  void read_further(Snapshot& snapshot, const std::string& select, const SourceTable& table,
                    int64_t rows);

  std::map<std::string, ColumnValues> columns_;
  std::optional<TimeUnit> writers_unit_;
  bool is_core_data_ = false;
  bool is_complete_ = true;
};

// The warning for a column whose format is Doubtful. `setting` is where the unit can be stated.
Finding doubtful_time_format(const std::string& table, const std::string& column, TimeUnit unit,
                             std::string_view setting);

}  // namespace pgsink
