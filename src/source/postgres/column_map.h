#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/relation.h"
#include "source/postgres/capture.h"
#include "source/postgres/layout_match.h"

namespace pgsink::postgres {

// The stream shows that a copied column had an excluded name, between two looks at the catalogs.
class WasExcluded : public Error {
 public:
  WasExcluded(const CapturedTable& captured, const Attribute& column, const std::string& earlier);

  EarlierNames::value_type entry;
};

// Maps the fields of a change to CapturedTable::reads, even if the change precedes the latest DDL.
class ColumnMap {
 public:
  // Nothing if such changes cannot be applied to the table's copy. Dropped columns are taken only
  // if `copy` still has them.
  static std::optional<ColumnMap> make(const CapturedTable& captured, const Layout& layout,
                                       Lsn commit, const Relation* copy = nullptr);

  // The columns that have been dropped since, and that the copy keeps. Their cells follow the
  // reads.
  const std::vector<const Attribute*>& dropped() const { return dropped_; }
  // Whether changes with this layout, the table's own or a partition's, carry what finds their
  // rows.
  bool identifies_rows(const Layout& layout) const;

  // A column that did not exist yet is NULL, and so is one that is in doubt.
  void project(const Cells& sent, Cells& cells) const;
  // The cells whose value may be in this row, in a field that may as well be another column's.
  std::vector<size_t> cells_in_doubt(const Cells& sent) const;
  bool has_doubts() const { return !doubts_.empty(); }

 private:
  ColumnMap(const CapturedTable& captured, size_t width) : captured_(&captured), width_(width) {}

  bool add_read(const Placement& placement, const Layout& layout);
  void add_dropped(const Placement& placement, const std::vector<Placement>& all,
                   const Layout& layout);

  const CapturedTable* captured_;
  size_t width_;
  std::vector<size_t> fields_;                                  // of each cell; width_ for none
  std::vector<std::pair<size_t, std::vector<size_t>>> doubts_;  // a cell, and its possible fields
  std::vector<std::string> key_;                                // as it was called then
  std::vector<const Attribute*> dropped_;
};

}  // namespace pgsink::postgres
