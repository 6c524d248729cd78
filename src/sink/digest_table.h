#pragma once

#include "sink/record_store.h"
#include "sink/target.h"

namespace pgsink {

// Keeps one instance's records in <prefix>_sync_digests.
class DigestTable : public RecordStore {
 public:
  explicit DigestTable(const Target& target) : target_(target) {}

  Records read(const Series& series, int64_t first, int64_t last, int64_t limit) override;
  Records read_last(const Series& series, int64_t first, int64_t last) override;
  void write(const Series& series, const Records& records) override;
  void clear(const std::string& table) override;

 private:
  Query query(const Series& series, std::string_view sql) const;
  Records select(const Series& series, std::string_view order, int64_t first, int64_t last,
                 int64_t limit) const;

  const Target& target_;
};

}  // namespace pgsink
