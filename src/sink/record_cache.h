#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>

#include "sink/record_store.h"

namespace pgsink {

// Remembers the records that passes have read and written. A follower comes back to the same few
// records for each commit, and then need not ask the target for them. It holds only while nobody
// else writes those records.
class RecordCache : public RecordStore {
 public:
  explicit RecordCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  // Starts a pass over `stored`, which must last until that ends.
  void begin(RecordStore& stored) { stored_ = &stored; }
  // One of these ends it: what it has written stands, or is being rolled back.
  void end() { replaced_.emplace(); }
  void undo();
  // Reads every record if they all fit, so that no later read has to wait for a distant target.
  void load_all();

  Records read(const Series& series, int64_t first, int64_t last, int64_t limit) override;
  Records read_last(const Series& series, int64_t first, int64_t last) override;
  bool read_all(size_t most_bytes, const Receiver& receiver) override;
  void write(const Series& series, const Records& records) override;
  void clear(const std::string& table) override;

 private:
  struct Known {
    // The range of ids around this one for which `records` is complete.
    std::optional<std::pair<int64_t, int64_t>> range_around(int64_t id) const;
    void add_range(int64_t first, int64_t last);

    std::map<int64_t, std::string> records;
    std::map<int64_t, int64_t> ranges;  // from the first id to the last
  };

  Known& known(const Series& series);
  void put(Known& series, const Record& record);
  void learn(const Series& series, int64_t first, int64_t last, std::span<const Record> records);
  void forget();

  const size_t most_bytes_;
  RecordStore* stored_ = nullptr;
  std::map<Series, Known> series_;
  size_t bytes_ = 0;
  bool knows_all_ = false;
  bool tried_to_load_all_ = false;
  // What this pass has overwritten. Nothing if some of that is not known.
  std::optional<std::vector<std::pair<Series, Record>>> replaced_{std::in_place};
};

}  // namespace pgsink
