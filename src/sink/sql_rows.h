#pragma once

#include "sink/table_rows.h"

namespace pgsink {

// Reaches a table's rows through plain SQL, which honours everything that is attached to the table
// and works in every store. A store overrides what it can do faster.
class SqlRows : public TableRows {
 public:
  explicit SqlRows(TargetTable& target);

  void look_up(const Rows& rows, Picks picks, const Found& receiver,
               bool are_neighbours) const override;
  void insert(const Rows& rows, Picks picks) override;
  PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) override;
  std::unique_ptr<FirstLoad> begin_load(bool /*keys_ascend*/) override { return nullptr; }

 protected:
  // Fails a write that has reached fewer than so many rows. It is empty for a direct table, where
  // nothing can keep a write from its row.
  Store::Counted expecting(uint64_t rows) const;
  Query statement_for(RowView row, const PgsinkChange& change) const;

  TargetTable& table;
};

}  // namespace pgsink
