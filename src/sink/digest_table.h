#pragma once

#include <map>
#include <set>

#include "sink/record_store.h"
#include "sink/target.h"

namespace pgsink {

// Keeps one instance's records in <prefix>_sync_digests. Writes are held back, so that a small
// pass makes all of them in one statement.
class DigestTable : public RecordStore {
 public:
  explicit DigestTable(const Target& target) : target_(target) {}

  Records read(const Series& series, int64_t first, int64_t last, int64_t limit) override;
  Records read_last(const Series& series, int64_t first, int64_t last) override;
  bool read_all(size_t most_bytes, const Receiver& receiver) override;
  void write(const Series& series, const Records& records) override;
  void clear(const std::string& table) override;
  // Call this after the last write, or the records that were held back are lost.
  void flush();

 private:
  Records select(const Series& series, std::string_view order, int64_t first, int64_t last,
                 int64_t limit);
  bool is_new(const Series& series, int64_t id) const;

  const Target& target_;
  // After a clear(), a record above the highest id stored since then needs no look-up. So this
  // object must not outlive a rollback of its clear(), and no other may write the same series.
  std::set<std::string> cleared_;
  std::map<Series, int64_t> highest_stored_;
  std::map<std::pair<Series, int64_t>, std::string> unwritten_;
  size_t unwritten_bytes_ = 0;
};

}  // namespace pgsink
