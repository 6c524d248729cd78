#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "sink/table_rows.h"
#include "source/postgres/row_maker.h"

namespace pgsink::postgres {

// Counts the equal rows of a table without a key, by the hash of their content.
class CopyCounter {
 public:
  CopyCounter(const TargetTable& table, const TableRows& rows, const RowMaker& maker)
      : table_(table), rows_(rows), maker_(maker) {}

  // It starts as the number that the table holds. The caller changes it with each row that it adds
  // or removes, and calls forget() once it has written them.
  uint64_t& copies_of(uint64_t content);
  // Counts one more row of this content, and returns its rowid.
  int64_t add(uint64_t content) { return rowid_of(content, copies_of(content)++); }
  // Finds with one query those of the contents that the table lacks, which most new rows have.
  void prefetch(std::span<const uint64_t> contents);
  void forget() { copies_.clear(); }

 private:
  std::vector<bool> are_stored(std::span<const int64_t> rowids) const;

  const TargetTable& table_;
  const TableRows& rows_;
  const RowMaker& maker_;
  std::unordered_map<uint64_t, uint64_t> copies_;
};

}  // namespace pgsink::postgres
