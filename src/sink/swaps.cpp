#include "sink/swaps.h"

#include <algorithm>
#include <limits>

#include "sink/adapt.h"
#include "sink/constraints.h"
#include "sink/key_image.h"
#include "sink/wait_graph.h"

namespace pgsink {
namespace {

// Each attempt leaves out the rows that failed in the one before.
constexpr int kAttempts = 3;

// How a row lets go of its old value. The gentlest way that the table allows is taken.
enum class Release { ToNull, ToSpareValue, ByDeleting };

class Swap {
 public:
  Swap(Applier& applier, const ReadWaiting& read)
      : applier_(applier),
        table_(applier.table()),
        read_(read),
        dry_run_(table_, applier.rows(), nullptr) {}

  Swapped run() {
    read_([&](Batch& batch) { add_waits(batch); });
    if (graph_.movable({}).empty()) return Swapped::Nothing;
    constrained_ = constrained_columns(table_);
    for (const Release way : {Release::ToNull, Release::ToSpareValue, Release::ByDeleting}) {
      stuck_.clear();
      for (int attempt = 0; attempt < kAttempts && is_harmless(way); ++attempt) {
        const size_t stuck_before = stuck_.size();
        moving_ = graph_.movable(stuck_);
        if (moving_.empty()) break;
        if (try_moving(way)) return Swapped::Some;
        if (stuck_.size() == stuck_before) break;
      }
    }
    return Swapped::Failed;
  }

 private:
  void add_waits(Batch& batch) {
    dry_run_.apply(batch, Round::Again);
    std::vector<uint32_t> updates;
    for (uint32_t row = 0; row < batch.facts.size(); ++row) {
      if (dry_run_.verdicts()[row].write == Write::Update &&
          batch.facts[row].presence == Presence::Selected) {
        updates.push_back(row);
      }
    }
    std::vector<std::vector<uint64_t>> holders(batch.facts.size());
    std::vector<bool> is_stuck(batch.facts.size());
    applier_.writer().expect_rejections().find(
        batch, dry_run_.verdicts(), updates, Obstacles::Which::Likely,
        [&](const Obstacle& obstacle) {
          if (obstacle.holder) holders[obstacle.row].push_back(*obstacle.holder);
          if (!obstacle.holder) is_stuck[obstacle.row] = true;
        });
    for (const uint32_t row : updates) {
      if (!is_stuck[row]) graph_.add(row_key_hash(table_, batch.rows[row]), holders[row]);
    }
  }

  bool is_harmless(Release way) const {
    if (way == Release::ToNull) return !cascades_updates(table_);
    return way == Release::ToSpareValue ||
           (table_.is_direct() && table_.relation().columns.size() == table_.plan().columns.size());
  }

  bool try_moving(Release way) {
    const Tally before = applier_.tally;
    const size_t stuck_before = stuck_.size();
    try {
      store().subtransaction([&] {
        each_moving_batch([&](Batch& batch) { release(batch, way); });
        each_moving_batch([&](Batch& batch) { take_new_values(batch); });
        if (stuck_.size() > stuck_before)
          throw StoreError(sqlstate::kUniqueViolation, "a row cannot move");
      });
    } catch (const StoreError& error) {
      if (stuck_.size() == stuck_before && !is_fault_of_row(table_, error)) throw;
      applier_.tally = before;
      return false;
    }
    applier_.tally.written = before.written + std::ssize(moving_);
    return true;
  }

  void each_moving_batch(const std::function<void(Batch&)>& receiver) {
    read_([&](Batch& batch) {
      adapt_batch(table_, batch);
      for (size_t row = 0; row < batch.facts.size(); ++row) {
        RowFacts& facts = batch.facts[row];
        if (facts.outcome == Outcome::Refused || facts.presence != Presence::Selected ||
            !std::ranges::binary_search(moving_, row_key_hash(table_, batch.rows[row]))) {
          facts = {.presence = Presence::Gone, .known_absent = true};  // This asks for nothing.
        }
      }
      receiver(batch);
    });
  }

  void release(Batch& batch, Release way) {
    dry_run_.apply(batch, Round::Again, true);
    std::vector<PgsinkChange> changes;
    for (uint32_t row = 0; row < batch.facts.size(); ++row) {
      const Verdict& verdict = dry_run_.verdicts()[row];
      if (verdict.write != Write::Update) continue;
      if (way == Release::ByDeleting) {
        changes.push_back({row, true});
      } else if (const bool* kept = set_interim_values(batch.rows, row, verdict.differing, way)) {
        changes.push_back({row, false, kept});
      }
    }
    require_all_written(table_, applier_.rows().change(batch.rows, changes).unfound);
  }

  // Returns which columns keep their stored values, or null if all do.
  const bool* set_interim_values(Rows& rows, uint32_t row, const std::vector<size_t>& differing,
                                 Release way) {
    const auto is_constrained = [&](size_t column) {
      return std::ranges::binary_search(constrained_, column);
    };
    // If none is, the index is on a generated column.
    const bool knows_columns = std::ranges::any_of(differing, is_constrained);
    auto* kept = reinterpret_cast<bool*>(rows.arena.allocate(rows.width()));
    std::fill_n(kept, rows.width(), true);
    ++spare_values_;
    for (const size_t column : differing) {
      if (knows_columns && !is_constrained(column)) continue;
      const ColumnType& type = table_.type(column);
      Converted value = way == Release::ToNull ? Converted() : spare_value(type.form(), rows.arena);
      if (value.outcome != Outcome::Clean) continue;
      if (type.needs_adapting()) {
        table_.relation().as_role(
            [&] { value.datum = type.adapt(value.datum, value.is_null, rows.arena); });
      }
      rows.set(row, column, value.datum, value.is_null);
      kept[column] = false;
    }
    return std::all_of(kept, kept + rows.width(), std::identity()) ? nullptr : kept;
  }

  // A large number can also serve as text, or as a time.
  Converted spare_value(Type form, Arena& arena) const {
    const int64_t highest = form == Type::Int2 ? std::numeric_limits<int16_t>::max()
                                               : std::numeric_limits<int32_t>::max();
    return convert(RawValue::of_integer(highest - spare_values_), form, arena);
  }

  void take_new_values(Batch& batch) {
    applier_.apply(batch, Round::Again, true);
    for (size_t row = 0; row < batch.facts.size() && stuck_.size() < WaitGraph::kCapacity; ++row) {
      if (applier_.verdicts()[row].rejection != Retry::Never)
        stuck_.push_back(row_key_hash(table_, batch.rows[row]));
    }
  }

  Applier& applier_;
  const TargetTable& table_;
  const ReadWaiting& read_;
  Applier dry_run_;
  WaitGraph graph_;
  std::vector<size_t> constrained_;
  std::vector<uint64_t> moving_;
  std::vector<uint64_t> stuck_;
  int64_t spare_values_ = 0;
};

}  // namespace

Swapped swap_unique_values(Applier& applier, const ReadWaiting& read) {
  return Swap(applier, read).run();
}

}  // namespace pgsink
