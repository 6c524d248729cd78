#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "sink/relation.h"

namespace pgsink {

// Describes a replicated table: where the plan's columns are in the relation, and which of its rows
// belong to this instance. TableRows reads and writes the rows. Columns are numbered as in the
// plan.
class TargetTable {
 public:
  // The relation must have every planned column.
  TargetTable(const Settings& settings, const TablePlan& plan, Relation relation);

  const TablePlan& plan() const { return plan_; }
  const std::string& schema() const { return schema_; }
  const Relation& relation() const { return relation_; }
  const Relation::Column& column(size_t column) const { return relation_.columns[places_[column]]; }
  const ColumnType& type(size_t number) const { return column(number).type; }
  std::vector<uint32_t> type_oids() const;
  std::optional<size_t> deleted_at() const { return deleted_at_; }
  // In the server's encoding.
  const std::string& instance() const { return instance_; }

  // Whether a row is stored exactly as given, with no trigger, policy, partition or default.
  bool is_direct() const { return direct_; }
  // Whether an insert takes this column's values already compressed.
  bool takes_lz4(size_t number) const { return direct_ && column(number).lz4; }

  // Changes with anything that decides what a source row turns into, or whether it is still here.
  int64_t fingerprint() const;
  // A first load calls this once it has given the table new files.
  void refresh_storage();

  // Pieces of SQL.
  std::string quoted(size_t column) const;
  std::string key_list() const;
  std::string unmarked_condition() const;
  const std::string& instance_condition() const { return instance_condition_; }
  // Limits `sql`, which ends in WHERE or AND, to this instance, which is bound to $1.
  Query query(const std::string& sql, const std::string& tail = "") const;

 private:
  const TablePlan& plan_;
  std::string schema_;
  Relation relation_;
  std::vector<size_t> places_;  // of each planned column in relation_.columns
  std::string instance_condition_ = "$1 IS NOT NULL";
  std::string instance_;
  std::optional<size_t> deleted_at_;
  bool direct_ = false;
};

}  // namespace pgsink
