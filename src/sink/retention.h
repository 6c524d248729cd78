#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rows/rows.h"
#include "sink/indexes.h"
#include "sink/target.h"

namespace pgsink {

// The config's `retain` for one table at one moment. A row has expired if its time is older.
class Retention {
 public:
  // Nothing if the table keeps its rows, or if the relation's column holds no times.
  static std::optional<Retention> of(const TablePlan& table, const Relation& relation);
  // Says why of() gives nothing although the config sets an age.
  static std::optional<Error> problem(const TablePlan& table, const Relation& relation);

  Instant cutoff() const { return cutoff_; }
  // The row has the plan's columns.
  bool has_expired(RowView row) const;

  // The index that finds an instance's expired rows.
  IndexColumns index() const;

  int64_t count_expired(const std::string& instance) const;
  // Both remove at most `limit`, and return how many they have dealt with.
  int64_t remove_rows(const std::string& instance, int64_t limit) const;
  int64_t remove_quarantined(const Target& target, const std::string& instance,
                             int64_t limit) const;

 private:
  Retention(const TablePlan& table, const Relation& relation, size_t column);

  std::string instance_condition() const;
  std::string expired_condition() const;
  int64_t date_quarantined(const Target& target, const std::string& instance, int64_t limit) const;

  const TablePlan* table_;
  const Relation* relation_;
  size_t column_;
  bool is_date_;
  Instant cutoff_;
};

}  // namespace pgsink
