#pragma once

#include <optional>
#include <vector>

#include "plan/plan.h"
#include "rows/batch.h"
#include "sink/tally.h"

namespace pgsink {

enum class Write : uint8_t { None, Insert, Update, Delete };

// How the target stands to one source row, and what is to be done about it.
struct Verdict {
  bool exists = false;
  bool marked = false;
  std::vector<size_t> differing;  // columns
  Write write = Write::None;

  // Sets `write`, and adds the column `deleted_at` to those that differ if the mark is wrong.
  void decide(const RowFacts& facts, Deletes deletes, std::optional<size_t> deleted_at);
  // Once decided.
  void count(const RowFacts& facts, Deletes deletes, Tally& tally) const;

 private:
  bool is_wrongly_marked(const RowFacts& facts, Deletes deletes) const;
};

}  // namespace pgsink
