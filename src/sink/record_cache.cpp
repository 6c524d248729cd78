#include "sink/record_cache.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace pgsink {
namespace {

using Ids = std::numeric_limits<int64_t>;

constexpr size_t kBytesOfAnEntry = 100;
constexpr size_t kMostRecordsToUndo = 1000;

}  // namespace

std::optional<std::pair<int64_t, int64_t>> RecordCache::Known::range_around(int64_t id) const {
  auto range = ranges.upper_bound(id);
  if (range == ranges.begin() || (--range)->second < id) return std::nullopt;
  return *range;
}

void RecordCache::Known::add_range(int64_t first, int64_t last) {
  if (const auto before = range_around(first == Ids::min() ? first : first - 1)) {
    first = before->first;
  }
  if (const auto after = range_around(last == Ids::max() ? last : last + 1)) last = after->second;
  ranges.erase(ranges.lower_bound(first), ranges.upper_bound(last));
  ranges[first] = last;
}

void RecordCache::undo() {
  if (replaced_) {
    std::ranges::reverse(*replaced_);
    for (const auto& [series, record] : *replaced_) put(known(series), record);
  } else {
    tried_to_load_all_ &= !knows_all_;
    forget();
  }
  end();
}

void RecordCache::forget() {
  series_.clear();
  bytes_ = 0;
  knows_all_ = false;
  replaced_.reset();
}

void RecordCache::load_all() {
  if (std::exchange(tried_to_load_all_, true)) return;
  forget();
  // A quarter of the cache stays free for the records that later passes add.
  knows_all_ = stored_->read_all(
      most_bytes_ / 4 * 3,
      [this](const Series& series, const Record& record) { put(series_[series], record); });
  for (auto& [name, series] : series_) series.add_range(Ids::min(), Ids::max());
}

RecordCache::Known& RecordCache::known(const Series& series) {
  const auto [found, is_new] = series_.try_emplace(series);
  if (is_new && knows_all_) found->second.add_range(Ids::min(), Ids::max());
  return found->second;
}

void RecordCache::put(Known& series, const Record& record) {
  if (const auto old = series.records.extract(record.id)) {
    bytes_ -= kBytesOfAnEntry + old.mapped().size();
  }
  if (record.bytes.empty()) return;
  series.records.emplace(record.id, record.bytes);
  bytes_ += kBytesOfAnEntry + record.bytes.size();
}

void RecordCache::learn(const Series& series, int64_t first, int64_t last,
                        std::span<const Record> records) {
  if (bytes_ > most_bytes_) forget();
  Known& into = known(series);
  for (const Record& record : records) put(into, record);
  const size_t ranges = into.ranges.size();
  into.add_range(first, last);
  if (into.ranges.size() > ranges) bytes_ += kBytesOfAnEntry;
}

RecordStore::Records RecordCache::read(const Series& series, int64_t first, int64_t last,
                                       int64_t limit) {
  const Known& cached = known(series);
  Records records;
  if (const auto range = cached.range_around(first)) {
    for (auto next = cached.records.lower_bound(first);
         next != cached.records.end() && next->first <= std::min(last, range->second) &&
         std::ssize(records) < limit;
         ++next) {
      records.push_back({next->first, next->second});
    }
    if (std::ssize(records) == limit || range->second >= last) return records;
  }
  records = stored_->read(series, first, last, limit);
  learn(series, first, std::ssize(records) == limit ? records.back().id : last, records);
  return records;
}

RecordStore::Records RecordCache::read_last(const Series& series, int64_t first, int64_t last) {
  const Known& cached = known(series);
  if (const auto range = cached.range_around(last)) {
    auto found = cached.records.upper_bound(last);
    if (found != cached.records.begin() && (--found)->first >= std::max(first, range->first)) {
      return {{found->first, found->second}};
    }
    if (range->first <= first) return {};
  }
  Records records = stored_->read_last(series, first, last);
  learn(series, records.empty() ? first : records[0].id, last, records);
  return records;
}

bool RecordCache::read_all(size_t most_bytes, const Receiver& receiver) {
  return stored_->read_all(most_bytes, receiver);
}

void RecordCache::write(const Series& series, const Records& records) {
  Records changed;
  for (const Record& record : records) {
    const Known& cached = known(series);
    const bool is_known = cached.range_around(record.id).has_value();
    const auto found = cached.records.find(record.id);
    const std::string_view old = found != cached.records.end() ? found->second : std::string_view();
    if (is_known && old == record.bytes) continue;
    if (is_known && replaced_ && replaced_->size() < kMostRecordsToUndo) {
      replaced_->push_back({series, {record.id, std::string(old)}});
    } else {
      replaced_.reset();
    }
    changed.push_back(record);
    learn(series, record.id, record.id, {&record, 1});
  }
  stored_->write(series, changed);
}

void RecordCache::clear(const std::string& table) {
  stored_->clear(table);
  replaced_.reset();
  std::erase_if(series_, [&](const auto& entry) {
    if (entry.first.table != table) return false;
    for (const auto& [id, bytes] : entry.second.records) bytes_ -= kBytesOfAnEntry + bytes.size();
    return true;
  });
}

}  // namespace pgsink
