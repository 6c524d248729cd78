#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "rows/batch.h"
#include "rows/row_builder.h"
#include "sink/table.h"
#include "source/postgres/capture.h"
#include "source/postgres/wire.h"

namespace pgsink::postgres {

// Turns the source's values into rows of a target table, with its real types.
class RowMaker {
 public:
  RowMaker(const CapturedTable& captured, const TargetTable& table, const Settings& settings);

  // Whether a load may send this read in binary form. Otherwise it must send text.
  bool takes_binary(size_t cell) const { return takes_binary_[cell]; }

  // Each adds a row and returns its number. `rowid` is for a table without a key. An Unchanged
  // value is left NULL.
  size_t add_constants(Rows& rows) const;
  size_t add_key(const Cells& cells, int64_t rowid, Rows& rows) const;
  size_t add(const Cells& cells, int64_t rowid, Rows& rows) const;

  void mark(Batch& batch, size_t row, Presence presence) const;
  // What marks a row as deleted in this pass.
  Datum now() const { return static_cast<Datum>(shape_.now); }

 private:
  enum class Conversion {
    Input,      // the type's input function
    Verbatim,   // text for a column that takes any
    Converted,  // our own conversion, where it is sure to agree with the input function
  };

  struct MappedColumn {
    size_t column;
    size_t cell;
    Conversion conversion;
  };

  void plan_source_column(size_t column);
  void set(const MappedColumn& mapped, const Cells& cells, Rows& rows) const;
  Datum from_text(const MappedColumn& mapped, std::string_view text, Arena& arena) const;
  Converted own_value(size_t column, const RawValue& value, Arena& arena) const;
  void set_templated(const Cells& cells, Rows& rows) const;

  const CapturedTable& captured_;
  const TargetTable& table_;
  RowShape shape_;
  std::vector<bool> takes_binary_;
  std::vector<MappedColumn> keys_;
  std::vector<MappedColumn> others_;
  std::optional<size_t> rowid_;
  Arena constants_arena_;
  std::vector<std::pair<size_t, Converted>> constants_;
  std::vector<size_t> templated_;
};

// In a table without a key, equal rows are numbered from 0, and pgsink_rowid is a hash of a row's
// content and that number. A rename, or a new column that is NULL, does not change it.
uint64_t content_hash(const CapturedTable& captured, const Cells& cells);
int64_t rowid_of(uint64_t content, uint64_t copy);

}  // namespace pgsink::postgres
