#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "fdw/operations.h"
#include "fdw/period_cache.h"
#include "fdw/request.h"
#include "rows/rows.h"

namespace pgsink::scan {

struct AggregateOutput {
  ScanOutput kind = SCAN_COUNT_ROWS;
  size_t column = 0;
  std::optional<PeriodCache> periods;  // A group by these, and not by the column's own values.
};

// GROUP BY over converted rows, with PostgreSQL's arithmetic in the order of the rows.
class Aggregation {
 public:
  Aggregation(const ScanRequest& request, std::vector<AggregateOutput> outputs);

  void start();
  void add(RowView row);

  // About how much memory the groups and their results take.
  size_t bytes() const { return bytes_; }

  // An average of integers is a pointer to two numerics, sum and count.
  const Rows& finish();

 private:
  struct State {
    __int128 sum = 0;
    int64_t count = 0;
    Datum value = 0;  // a sum of reals, a least or a greatest value
  };
  using Group = std::vector<State>;  // one for each output

  Group& group_of(RowView row);
  void append_to_key(RowView row, AggregateOutput& output);
  void update(State& state, const AggregateOutput& output, Datum value) const;

  void write_group(std::string_view key, const Group& group);
  std::optional<Datum> take_from_key(std::string_view& key, size_t column);
  Datum result_of(const State& state, const AggregateOutput& output);

  const ScanRequest& request_;
  std::vector<AggregateOutput> outputs_;
  bool has_groups_ = false;

  std::unordered_map<std::string, Group> groups_;
  size_t bytes_ = 0;

  std::string key_;
  std::pair<const std::string, Group>* latest_ = nullptr;
  Rows results_;
};

}  // namespace pgsink::scan
