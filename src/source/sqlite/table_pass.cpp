#include "source/sqlite/table_pass.h"

#include <algorithm>
#include <iterator>

#include "plan/plan_lookup.h"
#include "sink/constraints.h"
#include "sink/table_contents.h"

namespace pgsink {
namespace {

// The page map and the quarantine's entries are lost with their tables, too.
int64_t fingerprint_of(const TargetTable& table, const Target& target) {
  if (!target.digests || !target.quarantine) return 0;
  return table.fingerprint() ^
         static_cast<int64_t>(target.digests->storage + target.quarantine->storage);
}

constexpr size_t kChunksOfASmallChange = 32;

class ReadOnlyRecords : public RecordStore {
 public:
  explicit ReadOnlyRecords(RecordStore& stored) : stored_(stored) {}

  Records read(const Series& series, int64_t first, int64_t last, int64_t limit) override {
    return stored_.read(series, first, last, limit);
  }
  Records read_last(const Series& series, int64_t first, int64_t last) override {
    return stored_.read_last(series, first, last);
  }
  bool read_all(size_t most_bytes, const Receiver& receiver) override {
    return stored_.read_all(most_bytes, receiver);
  }
  void write(const Series& /*series*/, const Records& /*records*/) override {}
  void clear(const std::string& /*table*/) override {}

 private:
  RecordStore& stored_;
};

void add_replicated(std::vector<size_t>& columns, const TablePlan& plan,
                    const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const auto column = column_index(plan, name)) columns.push_back(*column);
  }
}

}  // namespace

TablePass::TablePass(const PassContext& context, const TablePlan& plan, Relation relation,
                     TableState state, TableTrees trees, PageMap& map, RecordStore& records)
    : context_(context),
      trees_(std::move(trees)),
      map_(map),
      records_(records),
      copier_(context, plan, std::move(relation)),
      stored_state_(state),
      state_(std::move(state)) {
  const MappedTable* mapped = map.find(plan.name);
  // A virtual table that has no tree may change at any time.
  must_sweep_ = context.request.depth == Depth::Sweep || mapped == nullptr ||
                trees_.trees.empty() || mapped->definition != trees_.definition ||
                mapped->trees.size() != trees_.trees.size() ||
                state_.fingerprint != fingerprint_of(table(), context.target);
  // A DELETE of everything, or a crash under an unlogged table, leaves the fingerprint as it was.
  // It shows only until the next row is written.
  if (!must_sweep_ && state_.holds_rows) {
    first_row_query(table()).send([](RowView) {},
                                  [this](uint64_t rows) { must_sweep_ = rows == 0; });
  }
}

// A finder of its own, whose work is thrown away, tells which rows the real one will name.
void TablePass::expect_changes(const std::map<TreeId, Marks>& marks, bool marks_are_complete) {
  if (must_sweep_ || !tracks_rows()) return;
  MappedTree tree = map_.find(plan().name)->trees[0];
  const auto marked = marks.find(tree.address.id);
  if (marked == marks.end() || marked->second.written.chunks().size() > kChunksOfASmallChange)
    return;
  copier_.quarantine().expect_questions();
  ReadOnlyRecords records(records_);
  const std::unique_ptr<Finder> finder =
      page_finder(context_.snapshot.pages(), records,
                  {tree, trees_.trees[0].root, key_fields(context_.snapshot, plan()),
                   marked->second, marks_are_complete});
  // Deleted rows may come by themselves, ahead of the others.
  std::vector<Locator> rows = finder->next_rows();
  std::ranges::move(finder->next_rows(), std::back_inserter(rows));
  convert_keys_to_utf8(context_.snapshot, rows);
  copier_.expect_rows(std::move(rows), finder->first_new_rowid());
}

void TablePass::guard_archive(Descent descent, const Lineage& lineage) {
  const std::optional<int64_t> old_sequence = std::exchange(state_.sequence, lineage.sequence);
  state_.anchors = lineage.anchors;
  if (context_.request.reload == Reload::Overwriting || !copier_.is_keyed_by_rowid()) return;

  ArchiveGuard& guard = copier_.applier().guard;
  add_replicated(guard.immutable_columns, plan(), plan().identity);
  // A person may scrub the content of an old row, so it counts only where no old row is expected.
  if (descent != Descent::Unknown) add_replicated(guard.immutable_columns, plan(), plan().content);
  if (!old_sequence || descent == Descent::Replaced) {
    const std::optional<int64_t> highest = highest_key(table());
    if (highest > lineage.sequence) throw ArchiveConflict(plan().name, *highest);
    return;
  }
  guard.rowids.last = old_sequence;
  // In the same file, ids that were used and deleted never come back.
  if (descent == Descent::Same && state_.last_rowid) guard.rowids.first = *state_.last_rowid + 1;
}

void TablePass::run(const TableSearch& search, Finder::Deadline deadline) {
  if (context_.request.dry_run) {
    copier_.sweep(nullptr, {});
    return;
  }
  check_constraints_at_once(table());
  is_exact_ = search.by_class == nullptr && search.marks_are_complete;
  if (must_sweep_ || !copy_changes(search, deadline)) sweep(deadline);

  state_.odd_keys |= copier_.summary().met_odd_key;
  if (const std::optional<int64_t> cursor = copier_.summary().highest_cursor) {
    // One row dated in the future must not hide the ones that follow it.
    const int64_t reached = plan().cursor_is_time ? std::min(*cursor, copier_.now()) : *cursor;
    state_.watermark = std::max(state_.watermark.value_or(reached), reached);
  }
}

// If not, the page map tells only whether any row has changed.
bool TablePass::tracks_rows() const { return trees_.has_rows && key_finds_one_row(plan()); }

std::unique_ptr<Finder> TablePass::finder_of(size_t tree, const TableSearch& search) {
  MappedTree& mapped = map_.find(plan().name)->trees[tree];
  TreeToRead to_read{mapped, trees_.trees[tree].root};
  if (tracks_rows()) to_read.key = key_fields(context_.snapshot, plan());
  if (search.marks != nullptr) to_read.marks = std::move((*search.marks)[mapped.address.id]);
  to_read.marks_are_complete = search.marks_are_complete;
  // A deleted row may have an entry in the quarantine, and a key may have been refused for its
  // sake.
  to_read.wants_deleted_rows = plan().deletes != Deletes::Keep || !tracks_rows() ||
                               (search.marks != nullptr && copier_.quarantine().had_entries());
  return page_finder(context_.snapshot.pages(), records_, std::move(to_read));
}

// Returns false if only a sweep can make the table exact.
bool TablePass::copy_changes(const TableSearch& search, Finder::Deadline deadline) {
  MappedTable& mapped = *map_.find(plan().name);
  if (search.by_class != nullptr) return copy_found(*search.by_class, true, deadline);
  if (is_exact_ && std::exchange(mapped.has_rechecks, false) && !copy_listed_rows()) return false;

  for (size_t tree = 0; tree < mapped.trees.size(); ++tree) {
    const TreeAddress& address = mapped.trees[tree].address;
    if (address.root == trees_.trees[tree].root && !search.marks->contains(address.id)) continue;
    const std::unique_ptr<Finder> finder = finder_of(tree, search);
    if (tracks_rows() && !mapped.has_refused_keys) {
      if (!copy_found(*finder, false, deadline)) return false;
    } else if (!finder->next_rows().empty() || finder->gave_up() || finder->first_new_rowid()) {
      return false;
    } else {
      finder->finish();
    }
  }
  return true;
}

// Deleted rows go first, since a key that is there may convert to the same value as one of theirs.
bool TablePass::copy_listed_rows() {
  SourceRows source(context_.snapshot, plan(), SourceRows::By::Key);
  bool clashes = false;
  const auto copy_those = [&](bool are_in_source) {
    return [&, are_in_source](std::vector<Locator> rows) {
      std::erase_if(rows,
                    [&](const Locator& row) { return source.find(row.key) != are_in_source; });
      copier_.copy_rows(std::move(rows),
                        [&](const Batch& batch) { clashes |= has_key_clash(batch); });
    };
  };
  const RecheckList list(records_, plan().name);
  list.read_all(copy_those(false));
  list.take_all(copy_those(true));
  return !clashes;
}

bool TablePass::copy_found(Finder& finder, bool by_class, Finder::Deadline deadline) {
  // Where the key is the rowid, a page finder's digests describe exactly what was written.
  const bool lists_keys = by_class || (!is_exact_ && !copier_.is_keyed_by_rowid());
  bool clashes = false;
  const TableCopier::Observer observer = [&](const Batch& batch) {
    clashes |= has_key_clash(batch);
    if (!lists_keys) return;
    std::vector<std::string_view> keys;
    for (const RowFacts& facts : batch.facts) {
      if (facts.disturbed) keys.push_back(facts.key);
    }
    list_for_recheck(keys);
  };
  for (std::vector<Locator> rows; !clashes && !(rows = finder.next_rows()).empty();) {
    if (!by_class) convert_keys_to_utf8(context_.snapshot, rows);
    copier_.copy_rows(std::exchange(rows, {}), observer);
  }
  if (clashes || finder.gave_up()) return false;
  if (const std::optional<int64_t> first = finder.first_new_rowid()) {
    copier_.copy_new_rows(*first, finder, deadline, observer);
  }
  if (clashes) return false;
  note_end(finder.finish());
  return true;
}

// Two source keys may convert to the same value. Only a read of every row can say which one stands.
bool TablePass::has_key_clash(const Batch& batch) {
  for (size_t row = 0; row < batch.facts.size(); ++row) {
    const RowFacts& facts = batch.facts[row];
    const Verdict& verdict = copier_.applier().verdicts()[row];
    const bool may_clash = facts.likely_new && (facts.odd_key || state_.odd_keys);
    if (facts.key_refused || (may_clash && verdict.exists && !verdict.marked)) return true;
  }
  return false;
}

void TablePass::list_for_recheck(const std::vector<std::string_view>& keys) {
  if (keys.empty()) return;
  RecheckList(records_, plan().name).add(keys);
  map_.find(plan().name)->has_rechecks = true;
}

void TablePass::sweep(Finder::Deadline deadline) {
  std::vector<std::pair<std::string, bool>> trees;
  for (const auto& [name, root] : trees_.trees) {
    trees.emplace_back(name, is_index_page(context_.snapshot.pages().page(root)));
  }
  MappedTable& mapped = map_.start_afresh(records_, plan().name, trees_.definition, trees);
  std::vector<std::unique_ptr<Finder>> finders;
  for (size_t tree = 0; tree < trees.size(); ++tree) {
    finders.push_back(finder_of(tree, {}));
    finders.back()->next_rows();
  }
  mapped.has_refused_keys = copier_.sweep(trees_.has_rows ? finders[0].get() : nullptr, deadline);
  std::optional<int64_t> ended_at;
  for (const std::unique_ptr<Finder>& finder : finders) ended_at = finder->finish();
  note_end(ended_at);
  if (!ended_at) {
    context_.index_builds.add([this] { copier_.quarantine().drop_unclaimed(table()); });
  }
  if (plan().table_class == TableClass::OpenRow) {
    context_.index_builds.add([this] { index_unsettled_rows(table()); });
  }
  state_.fingerprint = fingerprint_of(table(), context_.target);
  state_.odd_keys = false;
  state_.watermark.reset();
  must_sweep_ = is_exact_ = true;
}

void TablePass::note_end(std::optional<int64_t> ended_at) {
  const std::optional<RowPosition> last = last_row(context_.snapshot, plan(), ended_at);
  state_.loading = ended_at.has_value();
  state_.last_rowid = last ? std::optional(last->rowid) : std::nullopt;
  state_.last_key = last ? last->key : "";
}

RetryTable TablePass::for_retries() {
  return copier_.for_retries([this](const std::vector<Locator>& rows) {
    if (is_exact_) return;
    std::vector<std::string_view> keys;
    for (const Locator& row : rows) keys.push_back(row.key);
    list_for_recheck(keys);
  });
}

void TablePass::store_state() {
  const Tally& done = tally();
  state_.server = context_.target.server().name();
  state_.rows_written += done.written;
  state_.rows_quarantined += done.quarantined;
  if (done.written > 0) state_.last_change_at = copier_.now();
  // Asking costs a round trip. To believe in rows that are not there costs only a sweep.
  const bool may_be_emptied = plan().deletes == Deletes::Mirror && done.extra > 0 &&
                              (!plan().filters.empty() || !state_.last_rowid);
  state_.holds_rows =
      must_sweep_ || may_be_emptied ? !is_empty(table()) : state_.holds_rows || done.written > 0;
  if (state_ != stored_state_) write_table_state(context_.target, plan(), state_);
}

}  // namespace pgsink
