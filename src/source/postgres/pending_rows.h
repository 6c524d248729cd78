#pragma once

#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sink/applier.h"
#include "source/postgres/copy_counter.h"
#include "source/postgres/row_filter.h"
#include "source/postgres/row_maker.h"
#include "source/postgres/text_repair.h"

namespace pgsink::postgres {

// A table's changes that are not written yet. Where the target cannot tell the order of its writes,
// only the last change to each key is kept.
class PendingRows {
 public:
  PendingRows(const CapturedTable& captured, const TargetTable& table, TableRows& rows,
              const RowMaker& maker, const Target& target);

  // Whether put() can leave an Unchanged value as it is stored.
  bool keeps_unchanged() const { return direct_ && !filter_.is_active(); }

  // Must come before each put() or remove(). It may flush.
  void make_room(bool for_insert);
  // `stored` supplies the Unchanged values, if keeps_unchanged() does not.
  void put(const Cells& cells, int64_t rowid, bool is_insert, const Rows* stored = nullptr);
  void remove(const Cells& cells, int64_t rowid);
  // In place of those two, for a table without a key.
  void add_copy(const Cells& cells);
  void remove_copy(const Cells& cells);
  void flush();

  bool is_empty() const { return batch_.facts.empty(); }
  size_t bytes() const { return batch_.rows.arena.used() + kept_.size() * row_overhead_; }
  bool ignores_order() const;
  int64_t written() const { return written_ + applier_.tally.written; }
  RepairLog& repairs() { return repairs_; }

 private:
  size_t append(const Cells& cells, int64_t rowid, bool is_insert);
  void number_copies();
  std::optional<size_t> supersede(size_t row, bool is_whole);
  bool can_overwrite(size_t earlier, size_t row);
  size_t overwrite(size_t earlier, size_t row);
  void fill_unchanged(const Cells& cells, size_t row, std::optional<size_t> earlier,
                      const Rows* stored);
  void sort_by_key(std::vector<PgsinkChange>& changes) const;
  void write_directly();

  const CapturedTable& captured_;
  const TargetTable& table_;
  TableRows& rows_;
  const RowMaker& maker_;
  const size_t batch_size_;
  const bool direct_;
  const bool equal_keys_may_differ_;
  const size_t row_overhead_;
  mutable std::optional<bool> ignores_order_;
  std::optional<std::vector<size_t>> constrained_;
  RowFilter filter_;
  Applier applier_;
  RepairLog repairs_;
  CopyCounter copies_;

  // A superseded change stays here as Gone and known to be absent, which causes no write.
  Batch batch_;
  std::vector<const bool*> kept_;  // for each row, as PgsinkChange has it
  std::pmr::unsynchronized_pool_resource pool_;
  std::pmr::unordered_map<std::string_view, size_t> latest_{&pool_};
  std::vector<uint64_t> unnumbered_;  // the contents of the last rows, which have no rowid yet
  std::string image_;
  bool only_inserts_ = true;
  int64_t written_ = 0;
};

}  // namespace pgsink::postgres
