#include "source/sqlite/pages/page_comparison.h"

#include <algorithm>
#include <limits>

#include "base/interrupt.h"
#include "base/worker.h"

namespace pgsink {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kChunksInAStretch = 256;
constexpr uint32_t kStretchesForAPace = 4;
constexpr uint32_t kLastChunk = std::numeric_limits<PageNumber>::max() / PageSet::kChunkPages;
constexpr size_t kPagesAtATime = 512;
constexpr size_t kReadBytes = size_t{256} << 10;
// Reading over so many pages of other trees costs no more than another system call.
constexpr PageNumber kLongestGap = 2;
constexpr int64_t kBytesWorthAThread = int64_t{8} << 20;

}  // namespace

PageComparison::PageComparison(RecordStore& store, const std::set<TreeId>& trees, uint32_t stretch,
                               std::shared_ptr<const FileImage> image)
    : image_(std::move(image)) {
  const uint32_t first = stretch * kChunksInAStretch;
  const uint32_t last = first + kChunksInAStretch - 1;
  // The last stretch takes in the records of pages that the file has lost.
  is_last_ = last >= image_->page_count() / PageSet::kChunkPages;
  each_page_record(store, first, is_last_ ? kLastChunk : last,
                   [&](TreeId tree, const PageRecord& record) {
                     if (trees.contains(tree)) records_.push_back({record.page, true, record.hash});
                   });
}

void PageComparison::run() {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kReadBytes);
  for (size_t first = 0; (first = next_.fetch_add(kPagesAtATime)) < records_.size();) {
    if (interrupt_pending()) throw interrupted_error();
    compare({&records_[first], std::min(kPagesAtATime, records_.size() - first)},
            {buffer.get(), kReadBytes});
  }
}

void PageComparison::compare(std::span<Expected> records, std::span<char> buffer) const {
  std::ranges::sort(records, {}, &Expected::page);
  const size_t size = image_->page_size();
  for (auto next = records.begin(); next != records.end() && next->page <= image_->page_count();) {
    const PageNumber first = next->page;
    auto last = next;
    while (last + 1 != records.end() && last[1].page - last->page <= kLongestGap + 1 &&
           (last[1].page - first + 1) * size <= buffer.size()) {
      ++last;
    }
    image_->read(first, buffer.first((last->page - first + 1) * size));
    for (; next <= last; ++next) {
      const std::string_view page(&buffer[(next->page - first) * size], size);
      next->differs = hash_page(page, hash_page_tail(page)) != next->hash;
    }
  }
}

PageSet PageComparison::differing_pages() const {
  PageSet pages;
  for (const Expected& record : records_) {
    if (record.differs) pages.insert(record.page);
  }
  return pages;
}

std::optional<PageSet> differing_pages(
    RecordStore& store, const std::set<TreeId>& trees,
    const std::shared_ptr<const FileImage>& image,
    std::optional<std::chrono::steady_clock::time_point> deadline) {
  const Clock::time_point start = Clock::now();
  const uint32_t stretches = image->page_count() / PageSet::kChunkPages / kChunksInAStretch + 1;
  // The pace so far tells early that waiting for the deadline would be in vain.
  const auto is_late = [&](uint32_t done) {
    const Clock::duration spent = Clock::now() - start;
    const bool knows_pace = done >= kStretchesForAPace;
    return deadline && start + (knows_pace ? spent * stretches / done : spent) >= *deadline;
  };
  if (is_late(0)) return std::nullopt;
  PageSet pages;
  auto present = std::make_unique<PageComparison>(store, trees, 0, image);
  for (uint32_t stretch = 1; present != nullptr; ++stretch) {
    if (is_late(stretch - 1)) return std::nullopt;
    std::unique_ptr<PageComparison> next;
    {
      std::optional<Worker> helper;
      if (image->size() > kBytesWorthAThread) {
        helper.emplace([&] { present->run(); }, [&] { present->stop(); });
      }
      if (!present->is_last())
        next = std::make_unique<PageComparison>(store, trees, stretch, image);
      present->run();
      if (helper) helper->finish();
    }
    image->require_intact();
    pages.insert(present->differing_pages());
    present = std::move(next);
  }
  return pages;
}

}  // namespace pgsink
