#pragma once

#include <memory>
#include <string>
#include <vector>

#include "source/postgres/change_writer.h"
#include "source/postgres/column_map.h"

namespace pgsink::postgres {

// Takes one table's changes, whatever columns the table had when they were made.
class TableStream {
 public:
  TableStream(const CapturedTable& captured, TargetTable table, const Target& target,
              Connection& source);

  // For the changes that follow, the first of which commits at `commit`. Returns false if they are
  // to be passed over, since the table has left the capture.
  bool expect(const Layout& layout, Lsn commit);
  // After that, for changes that were made in this partition.
  void expect_partition(uint32_t oid, const Layout& layout) const;
  // A table that has left the capture ends at its first change under another name or with unknown
  // columns. Later changes may fit again, but would leave a gap.
  bool goes_on(const Layout& layout);
  bool has_ended() const { return has_ended_; }

  void apply(const Message& change);
  // Of the last change.
  std::string describe_row() const;

  const CapturedTable& captured() const { return captured_; }
  ChangeWriter& writer() const { return *writer_; }
  bool has_fetched() const { return fetcher_.has_fetched(); }
  Tally tally() const;

 private:
  void write_also(const std::vector<const Attribute*>& dropped);

  const CapturedTable& captured_;
  const Target& target_;
  ValueFetcher fetcher_;
  std::optional<ColumnMap> map_;
  std::vector<const Attribute*> dropped_;  // that the writer was made for
  std::optional<CapturedTable> with_dropped_;
  std::unique_ptr<ChangeWriter> writer_;
  Tally earlier_;  // of the writers before this one
  bool has_ended_ = false;
  Cells before_;
  Cells after_;
};

}  // namespace pgsink::postgres
