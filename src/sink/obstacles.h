#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "sink/probes.h"
#include "sink/table_rows.h"
#include "sink/verdict.h"

namespace pgsink {

struct Obstacle {
  uint32_t row;
  const Error& error;
  // The key_hash() of this instance's row that holds the wanted value, if that is the obstacle.
  std::optional<uint64_t> holder;
};

// Finds out which writes the table's constraints would reject. A write that fails uses a
// transaction id and leaves a dead row, and asking does neither. It may miss an obstacle.
class Obstacles {
 public:
  enum class Which { Certain, Likely };

  explicit Obstacles(const TargetTable& table) : table_(table), probes_(probes_of(table)) {}

  // The receiver may hear of a row more than once, and must not call the store.
  void find(const Batch& batch, std::span<const Verdict> verdicts, Picks picks, Which which,
            const std::function<void(const Obstacle&)>& receiver) const;

  bool links_rows() const;
  bool has_conflicts() const;
  // Changes with the constraints.
  uint64_t definition_hash() const;

 private:
  const TargetTable& table_;
  std::vector<Probe> probes_;
};

}  // namespace pgsink
