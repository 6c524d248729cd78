#pragma once

#include <memory>
#include <vector>

#include "source/postgres/pending_rows.h"
#include "source/postgres/pgoutput.h"
#include "source/postgres/value_fetcher.h"

namespace pgsink::postgres {

// Turns a table's inserts, updates and deletes into writes to its copy.
class ChangeWriter {
 public:
  // `fetcher` is asked for a TOAST value that neither the change nor the target has.
  ChangeWriter(const CapturedTable& captured, TargetTable table, const Target& target,
               ValueFetcher& fetcher);
  ChangeWriter(const ChangeWriter&) = delete;
  ChangeWriter& operator=(const ChangeWriter&) = delete;

  // The rows are as in Message, with a cell for each read.
  void apply(Message::Kind kind, uint32_t xid, const Cells& before, Cells& after);
  void truncate();

  bool sees_other_tables() const { return !table_.relation().plain && !pending_.ignores_order(); }
  // Conversion may run a domain's checks, which are the table owner's code.
  void as_table_role(const Body& body) const {
    has_own_types_ ? table_.relation().as_role(body) : body();
  }

  const Relation& relation() const { return table_.relation(); }
  // Adds the rows that it has written and repaired.
  void count(Tally& tally) {
    tally.written += pending_.written() + truncated_;
    tally.repaired += pending_.repairs().repaired();
  }
  PendingRows& pending() { return pending_; }

 private:
  void insert(const Cells& cells);
  void remove(const Cells& cells);
  void update(const Cells& before, Cells& after);
  bool complete(const Cells* moved_from, Cells& after, std::optional<Rows>& stored);
  std::optional<Rows> look_up(const Cells& cells) const;
  void fetch_unchanged(Cells& after);

  const CapturedTable& captured_;
  TargetTable table_;
  std::unique_ptr<TableRows> rows_;
  ValueFetcher& fetcher_;
  const RowMaker maker_;
  PendingRows pending_;
  std::vector<size_t> key_cells_;
  uint32_t xid_ = 0;
  int64_t truncated_ = 0;
  bool has_own_types_ = false;
};

}  // namespace pgsink::postgres
