#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "rows/batch.h"

namespace pgsink {

// What a reader thread needs to know of the target table.
struct RowShape {
  const TablePlan* plan = nullptr;
  std::vector<Type> forms;
  std::vector<uint32_t> type_oids;
  std::vector<size_t> lz4_columns;  // those that an insert takes compressed
  bool keys_can_be_plain = false;   // the key is unique in the source, and its types allow it
  bool ascii_quarantine = false;
  std::string instance;
  Instant now = 0;
  size_t batch_size = 0;
};

// Converts source rows into rows of a batch.
class RowBuilder {
 public:
  explicit RowBuilder(const RowShape& shape);

  // `values` is in the plan's order. Fills in the outcome of `facts`, and whether its key is odd.
  // Of a row that will not be written, only the key is converted.
  void add(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const;

  // Converts what add() has left unparsed, on any thread. Returns whether all of it was clean; a
  // row that was not is left undescribed, so that it is read again.
  bool parse_json(Batch& batch) const;

  // Gives `facts` what the quarantine needs.
  void describe(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const;

 private:
  Outcome set(size_t row, size_t column, const RawValue& value, RowFacts& facts,
              Batch& batch) const;
  std::string complaint(size_t column, const RawValue& value, const char* problem) const;
  void set_key(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const;
  void set_others(std::span<const RawValue> values, RowFacts& facts, Batch& batch) const;

  const RowShape& shape_;
  const TablePlan& plan_;
  Arena constants_arena_;
  std::vector<std::pair<size_t, Converted>> constants_;
  std::vector<TimeFormat> time_formats_;
  std::vector<size_t> sourced_;    // neither key nor constant
  std::vector<size_t> templated_;  // extra fields that depend on the row
  std::optional<size_t> deleted_at_;
};

}  // namespace pgsink
