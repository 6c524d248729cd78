#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "sink/loaded_keys.h"
#include "sink/relation.h"
#include "store/server/boundary.h"
#include "store/server/shim/change.h"

namespace pgsink {

// Row numbers within a Rows.
using Picks = std::span<const uint32_t>;

// One instance's rows of a replicated table. Rows passed in have the plan's columns, in the plan's
// order, with the table's real types and the server's encoding.
class TargetTable {
 public:
  // The relation must have every planned column.
  TargetTable(const Settings& settings, const TablePlan& plan, Relation relation);

  const TablePlan& plan() const { return plan_; }
  const Relation& relation() const { return relation_; }
  const ColumnType& type(size_t column) const { return stored(column).type; }
  std::vector<uint32_t> type_oids() const;
  std::optional<size_t> deleted_at() const { return deleted_at_; }

  // Whether insert() takes this column's values already compressed.
  bool takes_lz4(size_t column) const { return direct_ && stored(column).lz4; }

  // Changes with anything that decides what a source row turns into, or whether it is still here.
  int64_t fingerprint() const;

  // ---- Reading. Receivers must not call the host.

  bool is_empty() const;
  int64_t count_unmarked() const;
  // For a table keyed by one integer.
  std::optional<int64_t> highest_key() const;

  // Passes each stored row that has the key of a picked row, with that row's number.
  using Found = std::function<void(uint32_t, RowView)>;
  void look_up(const Rows& rows, Picks picks, const Found& receiver) const;
  // The same, faster for rows that follow one another in the source.
  void look_up_neighbours(const Rows& rows, Picks picks, const Found& receiver) const;

  // Passes the key columns of each unmarked row, and then the same again with text in UTF-8.
  enum class Which { All, Unsettled };
  void each_key(Which which, const Query::Receiver& receiver) const;

  // ---- Writing

  void insert(const Rows& rows, Picks picks);
  // These find the row by its key, and throw if a trigger or policy keeps them from it.
  void update(RowView row, const std::vector<size_t>& columns) const;
  void remove(RowView row) const;

  // Whether change() works: the table is plain, and needs no SQL to fill in a new row.
  bool is_direct() const { return direct_; }
  // Gives the instance to rows that hold only a key.
  PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) const;
  void require_written(uint64_t written, uint64_t expected) const;
  // Whether nothing but the key can tell in which order rows were written.
  bool ignores_order() const;
  // The planned columns on which a unique or exclusion index besides the key may depend.
  std::vector<size_t> constrained_columns() const;
  // Deletes or marks every row, as the policy says. Returns how many.
  uint64_t remove_all(Instant now) const;

  // Lets insert() skip the indexes of a table that has never held a row. If it returns true,
  // nothing may read the table before build_indexes(), and the fingerprint may change.
  // `keys_ascend` promises that of a table keyed by one integer.
  bool postpone_indexes(bool keys_ascend = false);
  // Whether that began a load which no trigger, constraint or type of a user's has a part in.
  bool runs_only_our_code() const;
  // After the last insert(). build_indexes() does it too.
  void end_load();
  void build_indexes();

  // Lets each_key() find the unsettled rows without reading the others, where rights allow.
  void index_unsettled_rows() const;

  // A deferred check would fail at commit, when no row can be set aside any more.
  void check_constraints_at_once() const;

  // Whether an error from a write was caused by the row, and not by the table or the session.
  bool is_fault_of_row(const StoreError& error) const;

 private:
  const Relation::Column& stored(size_t column) const { return relation_.columns[places_[column]]; }
  std::vector<int> column_numbers() const;
  void load(const Rows& rows, Picks picks);
  void build_key_index();
  std::string quoted(size_t column) const;
  std::string key_list() const;
  std::string unmarked() const;
  // Limits `sql`, which ends in WHERE or AND, to this instance, bound to $1.
  Query query(const std::string& sql, const std::string& tail = "") const;
  void change(const std::string& sql, RowView row, const std::vector<size_t>& columns) const;
  bool look_up_range(const Rows& rows, Picks picks, const Found& receiver) const;
  bool can_scan_by_place() const;
  std::vector<uint32_t> look_up_between(const Rows& rows, Picks picks, const Found& receiver) const;
  void look_up_each(const Rows& rows, Picks picks, const Found& receiver) const;

  const TablePlan& plan_;
  std::string schema_;
  Relation relation_;
  std::vector<size_t> places_;  // of each planned column in relation_.columns
  std::string instance_condition_ = "$1 IS NOT NULL";
  std::string instance_;
  std::optional<size_t> deleted_at_;
  bool direct_ = false;
  bool indexes_postponed_ = false;
  void* page_load_ = nullptr;   // the shim frees it, at the latest with the transaction
  bool has_key_index_ = false;  // of a load, so that it needs no REINDEX
  std::optional<LoadedKeys> loaded_keys_;
};

}  // namespace pgsink
