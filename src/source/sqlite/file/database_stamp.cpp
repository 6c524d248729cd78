#include "source/sqlite/file/database_stamp.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "source/sqlite/file/file_stamp.h"

namespace pgsink {

DatabaseStamp DatabaseStamp::of(const std::string& path) {
  std::string bytes;
  bool is_settled = true;
  for (const FileStamp& stamp : {FileStamp::of(path), FileStamp::of(path + "-wal")}) {
    const int64_t facts[] = {static_cast<int64_t>(stamp.inode), stamp.size, stamp.modified_ns,
                             stamp.changed_ns};
    append_bytes(bytes, facts);
    is_settled &= stamp.settled;
  }
  return {static_cast<int64_t>(hash_bytes(bytes)), is_settled};
}

}  // namespace pgsink
