#pragma once

#include <algorithm>
#include <map>

#include "sink/record_store.h"

namespace pgsink {

class RecordsInMemory : public RecordStore {
 public:
  Records read(const Series& series, int64_t first, int64_t last, int64_t limit) override {
    ++reads;
    Records records;
    for (auto next = stored.lower_bound({series, first});
         next != stored.upper_bound({series, last}) && std::ssize(records) < limit; ++next) {
      records.push_back({next->first.second, next->second});
    }
    return records;
  }

  Records read_last(const Series& series, int64_t first, int64_t last) override {
    ++reads;
    auto found = stored.upper_bound({series, last});
    if (found == stored.lower_bound({series, first})) return {};
    --found;
    return {{found->first.second, found->second}};
  }

  bool read_all(size_t /*most_bytes*/, const Receiver& receiver) override {
    for (const auto& [key, bytes] : stored) receiver(key.first, {key.second, bytes});
    return true;
  }

  void write(const Series& series, const Records& records) override {
    for (const auto& [id, bytes] : records) {
      ++writes;
      stored[{series, id}] = bytes;
      if (bytes.empty()) stored.erase({series, id});
    }
  }

  void clear(const std::string& table) override {
    std::erase_if(stored, [&](const auto& record) { return record.first.first.table == table; });
  }

  std::map<std::pair<Series, int64_t>, std::string> stored;
  int reads = 0;
  int writes = 0;
};

}  // namespace pgsink
