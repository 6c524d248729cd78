#include "sink/wait_graph.h"

#include <algorithm>
#include <optional>

namespace pgsink {
namespace {

using Edge = std::pair<uint32_t, uint32_t>;

// Takes the rows in `next` away, and then each row at the end of an edge from a row that was taken
// away, if `follows` says so.
template <typename Follows>
void take_away(std::vector<bool>& remains, std::vector<uint32_t> next, std::vector<Edge>& edges,
               Follows follows) {
  std::ranges::sort(edges);
  while (!next.empty()) {
    const uint32_t row = next.back();
    next.pop_back();
    if (!remains[row]) continue;
    remains[row] = false;
    for (auto edge = std::ranges::lower_bound(edges, row, {}, &Edge::first);
         edge != edges.end() && edge->first == row; ++edge) {
      if (follows(edge->second)) next.push_back(edge->second);
    }
  }
}

}  // namespace

void WaitGraph::add(uint64_t row, const std::vector<uint64_t>& holders) {
  if (rows_.size() >= kCapacity || waits_.size() + holders.size() > kCapacity) return;
  rows_.push_back(row);
  for (const uint64_t holder : holders) waits_.emplace_back(row, holder);
}

std::vector<uint64_t> WaitGraph::movable(const std::vector<uint64_t>& stuck) const {
  std::vector<uint64_t> rows = rows_;
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  const auto number_of = [&](uint64_t row) -> std::optional<uint32_t> {
    const auto found = std::ranges::lower_bound(rows, row);
    if (found == rows.end() || *found != row) return std::nullopt;
    return static_cast<uint32_t>(found - rows.begin());
  };

  // A row that waits for one that will not move cannot move either.
  std::vector<uint32_t> fixed;
  std::vector<Edge> edges;
  for (const uint64_t row : stuck) {
    if (const auto number = number_of(row)) fixed.push_back(*number);
  }
  for (const auto& [row, holder] : waits_) {
    const uint32_t waiter = number_of(row).value_or(0);
    const auto held_by = number_of(holder);
    held_by ? edges.push_back({*held_by, waiter}) : fixed.push_back(waiter);
  }
  std::vector<bool> moves(rows.size(), true);
  take_away(moves, std::move(fixed), edges, [](uint32_t) { return true; });
  std::erase_if(edges, [&](const Edge& edge) { return !moves[edge.second]; });

  // What remains once the rows that nobody waits for are gone is the cycles, and what they wait
  // for.
  std::vector<bool> is_linked(rows.size());
  std::vector<uint32_t> waiters(rows.size());
  for (auto& [holder, waiter] : edges) {
    is_linked[holder] = is_linked[waiter] = true;
    ++waiters[holder];
    std::swap(holder, waiter);
  }
  std::vector<uint32_t> unwanted;
  for (uint32_t row = 0; row < rows.size(); ++row) {
    if (waiters[row] == 0) unwanted.push_back(row);
  }
  std::vector<bool> in_cycle(rows.size(), true);
  take_away(in_cycle, std::move(unwanted), edges,
            [&](uint32_t holder) { return --waiters[holder] == 0; });

  const bool has_cycle = std::find(in_cycle.begin(), in_cycle.end(), true) != in_cycle.end();
  size_t kept = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (has_cycle ? in_cycle[row] : is_linked[row]) rows[kept++] = rows[row];
  }
  rows.resize(kept);
  return rows;
}

}  // namespace pgsink
