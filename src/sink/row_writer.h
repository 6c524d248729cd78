#pragma once

#include <optional>
#include <set>
#include <vector>

#include "sink/obstacles.h"
#include "sink/table_rows.h"
#include "sink/verdict.h"

namespace pgsink {

// Rows of a batch, with what is to be done about each.
struct Writes {
  Batch& batch;
  std::vector<Verdict>& verdicts;
  FirstLoad* load = nullptr;  // takes the inserts, if there is one
};

// Carries out verdicts. It marks each row that it writes as disturbed.
class RowWriter {
 public:
  RowWriter(const TargetTable& table, TableRows& rows) : table_(table), rows_(rows) {}

  // A row that the table rejects is an error.
  void write_all(const Writes& writes, Picks picks);
  // Returns the error with which the table rejected one of the rows, having written none.
  std::optional<StoreError> try_all(const Writes& writes, Picks picks);
  // Writes the rows that the table takes, and refuses the others.
  void write_some(const Writes& writes, Picks picks);

  // Has write_some() ask what stands in a row's way before it tries the row. That begins by itself
  // with the first rejection.
  const Obstacles& expect_rejections();

  // Why a stored row could not be deleted, where no source key would find it again.
  std::optional<Error> stuck_delete;

 private:
  std::vector<uint32_t> refuse_blocked(const Writes& writes, Picks picks);
  void refuse(const Writes& writes, uint32_t row, const Error& why, Retry retry);
  const bool* columns_to_keep(const Writes& writes, uint32_t row);

  const TargetTable& table_;
  TableRows& rows_;
  std::optional<Obstacles> obstacles_;
  std::set<std::vector<size_t>> update_shapes_;
};

// The columns in which a stored row must equal the source's.
bool is_compared(const TargetTable& table, size_t column);

}  // namespace pgsink
