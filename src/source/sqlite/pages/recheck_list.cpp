#include "source/sqlite/pages/recheck_list.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "rows/key.h"

namespace pgsink {
namespace {

// A key that has a record of its own is listed once, however often its row is written.
constexpr size_t kMostKeysListedAlone = 100;
constexpr size_t kRecordBytes = 1800;
constexpr int64_t kKeyRecordsAtOnce = 200;

}  // namespace

void RecheckList::add(const std::vector<std::string_view>& keys) const {
  std::map<int64_t, std::string> by_id;
  std::string bytes;
  for (const std::string_view& key : keys) {
    append_sized(bytes, key);
    if (keys.size() > kMostKeysListedAlone && bytes.size() < kRecordBytes && &key != &keys.back()) {
      continue;
    }
    const auto id = static_cast<int64_t>(hash_bytes(bytes));
    by_id[id] = std::exchange(bytes, {});
  }
  RecordStore::Records records;
  for (auto& [id, listed] : by_id) records.push_back({id, std::move(listed)});
  store_.write(series_, records);
}

void RecheckList::each_part(const Receiver& receiver, bool removes) const {
  using Ids = std::numeric_limits<int64_t>;
  for (int64_t from = Ids::min();;) {
    RecordStore::Records records = store_.read(series_, from, Ids::max(), kKeyRecordsAtOnce);
    if (records.empty()) return;
    std::vector<Locator> rows;
    for (RecordStore::Record& record : records) {
      for (std::string_view bytes = record.bytes; !bytes.empty();) {
        rows.push_back({std::string(take_sized(bytes))});
      }
      record.bytes.clear();
    }
    if (removes) store_.write(series_, records);
    // A batch must not hold a key twice.
    std::ranges::sort(rows, key_order, &Locator::key);
    const auto has_same_key = [](const Locator& a, const Locator& b) { return a.key == b.key; };
    rows.erase(std::unique(rows.begin(), rows.end(), has_same_key), rows.end());
    receiver(std::move(rows));
    if (records.back().id == Ids::max()) return;
    from = records.back().id + 1;
  }
}

}  // namespace pgsink
