#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace pgsink {

// Numbered strings of bytes that commit with a target's rows. A source keeps in them what it needs
// to find its next changes.
class RecordStore {
 public:
  // Records of one kind about one table. An empty table name stands for the whole instance.
  struct Series {
    std::string table;
    std::string kind;

    auto operator<=>(const Series&) const = default;
  };
  struct Record {
    int64_t id = 0;
    std::string bytes;  // never empty, except to delete the record
  };
  using Records = std::vector<Record>;
  using Receiver = std::function<void(const Series&, const Record&)>;

  virtual ~RecordStore() = default;

  // The lowest `limit` records with ids from `first` to `last`, in order.
  virtual Records read(const Series& series, int64_t first, int64_t last, int64_t limit) = 0;
  // The highest record with an id from `first` to `last`, if there is one.
  virtual Records read_last(const Series& series, int64_t first, int64_t last) = 0;
  // Passes every record and returns true, unless they are larger than `most_bytes` together.
  virtual bool read_all(size_t most_bytes, const Receiver& receiver) = 0;
  virtual void write(const Series& series, const Records& records) = 0;
  // Deletes every record about the table.
  virtual void clear(const std::string& table) = 0;
};

}  // namespace pgsink
