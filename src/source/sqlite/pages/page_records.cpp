#include "source/sqlite/pages/page_records.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"

namespace pgsink {
namespace {

constexpr uint32_t kChunkPages = PageSet::kChunkPages;
constexpr TreeId kLastTree = (TreeId{1} << kTreeIdBits) - 1;
constexpr uint8_t kInteriorFlag = 0x80;
constexpr int64_t kRecordsAtOnce = 1000;

// All trees share one series, so that one look-up of a chunk finds whichever tree has a page.
const RecordStore::Series kSeries = {"", "pages"};

int64_t id_of(uint32_t chunk, TreeId tree) {
  return static_cast<int64_t>(uint64_t{chunk} << kTreeIdBits | tree);
}

template <typename Visit>
void unpack(const RecordStore::Record& stored, Visit visit) {
  const auto chunk = static_cast<uint32_t>(stored.id >> kTreeIdBits);
  for (std::string_view bytes = stored.bytes; !bytes.empty();) {
    const auto place = take_bytes<uint8_t>(bytes);
    visit(PageRecord{chunk * kChunkPages + place % kChunkPages, take_bytes<PageNumber>(bytes),
                     take_bytes<uint64_t>(bytes), (place & kInteriorFlag) != 0});
  }
}

void pack(std::string& bytes, const PageRecord& record) {
  bytes += static_cast<char>(record.page % kChunkPages | (record.is_interior ? kInteriorFlag : 0));
  append_bytes(bytes, record.parent);
  append_bytes(bytes, record.hash);
}

// Passes the records of the pages in the set, with one query for each run of chunks.
void each_record_of(RecordStore& store, const PageSet& pages,
                    const std::function<void(TreeId, const PageRecord&)>& receiver) {
  const PageSet::Chunks& chunks = pages.chunks();
  for (auto next = chunks.begin(); next != chunks.end();) {
    const uint32_t first = next->first;
    uint32_t last = first;
    while (++next != chunks.end() && next->first == last + 1) ++last;
    each_page_record(store, first, last, [&](TreeId tree, const PageRecord& record) {
      if (pages.contains(record.page)) receiver(tree, record);
    });
  }
}

}  // namespace

uint64_t hash_page_tail(std::string_view page) {
  return hash_bytes(page.substr(sizeof(PageNumber)));
}

uint64_t hash_page(std::string_view page, uint64_t tail) {
  return tail ^ big_endian_32(page.data());
}

void each_page_record(RecordStore& store, uint32_t first, uint32_t last,
                      const std::function<void(TreeId, const PageRecord&)>& receiver) {
  for (int64_t from = id_of(first, 0);;) {
    const RecordStore::Records chunks =
        store.read(kSeries, from, id_of(last, kLastTree), kRecordsAtOnce);
    for (const RecordStore::Record& chunk : chunks) {
      const TreeId tree = static_cast<TreeId>(chunk.id) & kLastTree;
      unpack(chunk, [&](const PageRecord& record) { receiver(tree, record); });
    }
    if (std::ssize(chunks) < kRecordsAtOnce) return;
    from = chunks.back().id + 1;
  }
}

std::map<TreeId, Marks> mark_trees(RecordStore& store, const PageSet& written) {
  std::map<TreeId, Marks> trees;
  PageSet parents;
  const auto mark_parent = [&](Marks& marks, const PageRecord& record) {
    if (record.is_interior) marks.interior.insert(record.page);
    if (record.parent != 0 && marks.with_ancestors.insert(record.parent) &&
        !written.contains(record.parent)) {
      parents.insert(record.parent);
    }
  };
  each_record_of(store, written, [&](TreeId tree, const PageRecord& record) {
    Marks& marks = trees[tree];
    marks.written.insert(record.page);
    marks.with_ancestors.insert(record.page);
    mark_parent(marks, record);
  });
  while (!parents.empty()) {
    each_record_of(store, std::exchange(parents, {}), [&](TreeId tree, const PageRecord& record) {
      const auto marks = trees.find(tree);
      if (marks != trees.end() && marks->second.with_ancestors.contains(record.page)) {
        mark_parent(marks->second, record);
      }
    });
  }
  return trees;
}

void PageRecordEdits::write(RecordStore& store, TreeId tree, bool is_first,
                            const Replaced& replaced) {
  std::vector<Edit> edits = std::exchange(edits_, {});
  const auto chunk_of = [](const Edit& edit) { return edit.record.page / kChunkPages; };
  std::ranges::stable_sort(edits, {}, chunk_of);
  RecordStore::Records chunks;
  for (auto edit = edits.begin(); edit != edits.end();) {
    const uint32_t chunk = chunk_of(*edit);
    const int64_t id = id_of(chunk, tree);
    const RecordStore::Records stored =
        is_first ? RecordStore::Records() : store.read(kSeries, id, id, 1);
    std::array<std::optional<PageRecord>, kChunkPages> records;
    for (const RecordStore::Record& old : stored) {
      unpack(old, [&](const PageRecord& record) { records[record.page % kChunkPages] = record; });
    }
    for (; edit != edits.end() && chunk_of(*edit) == chunk; ++edit) {
      const auto& [given, action] = *edit;
      std::optional<PageRecord>& record = records[given.page % kChunkPages];
      if (record && action == Action::Put) replaced(*record, &given);
      if (record && action == Action::Remove) replaced(*record, nullptr);
      if (record && action == Action::Move) record->parent = given.parent;
      if (record && action == Action::Spoil) record->hash = 0;
      if (action == Action::Put) record = given;
      if (action == Action::Remove) record.reset();
    }
    std::string bytes;
    for (const std::optional<PageRecord>& record : records) {
      if (record) pack(bytes, *record);
    }
    if (bytes != (stored.empty() ? "" : stored[0].bytes)) chunks.push_back({id, std::move(bytes)});
    if (std::ssize(chunks) == kRecordsAtOnce) store.write(kSeries, std::exchange(chunks, {}));
  }
  store.write(kSeries, chunks);
}

}  // namespace pgsink
