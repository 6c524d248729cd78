#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "source/postgres/connection.h"
#include "source/postgres/pending_rows.h"
#include "source/postgres/pgoutput.h"

namespace pgsink::postgres {

// Applies one table's changes.
class TableStream {
 public:
  // `source` is asked for a TOAST value that neither the change nor the target has.
  TableStream(const CapturedTable& captured, TargetTable table, const Settings& settings,
              Connection& source);
  TableStream(const TableStream&) = delete;
  TableStream& operator=(const TableStream&) = delete;

  // For the changes that follow. It may be from before the newest columns were added.
  void expect(const Layout& layout);
  // For changes that were made in this partition.
  void expect_partition(uint32_t oid, const Layout& layout) const;

  void apply(const Message& change);
  void truncate();

  bool sees_other_tables() const { return !table_.relation().plain && !pending_.ignores_order(); }
  // Conversion may run a domain's checks, which are the table owner's code.
  void as_table_role(const Body& body) const {
    has_own_types_ ? table_.relation().as_role(body) : body();
  }

  // Of the last change.
  std::string describe_row() const;

  const CapturedTable& captured() const { return captured_; }
  int64_t written() const { return pending_.written() + truncated_; }
  PendingRows& pending() { return pending_; }

 private:
  void project(const Cells& sent, Cells& cells) const;
  void insert(const Cells& cells);
  void remove(const Cells& cells);
  void update();
  bool complete(bool moves, std::optional<Rows>& stored);
  std::optional<Rows> look_up(const Cells& cells, int64_t rowid) const;
  void fetch_unchanged();
  uint64_t& copies_of(uint64_t content);

  const CapturedTable& captured_;
  TargetTable table_;
  std::unique_ptr<TableRows> rows_;
  Connection& source_;
  const RowMaker maker_;
  PendingRows pending_;
  std::vector<size_t> key_cells_;
  std::vector<size_t> fields_;  // of each read in a change; past its end for a later column
  size_t width_ = 0;
  Cells before_;
  Cells after_;
  uint32_t xid_ = 0;
  uint32_t visible_xid_ = 0;
  Record fetched_;
  std::unordered_map<uint64_t, uint64_t> copies_;  // by content, once the pending rows are in
  int64_t truncated_ = 0;
  bool has_own_types_ = false;
};

}  // namespace pgsink::postgres
