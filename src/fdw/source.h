#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "source/sqlite/snapshot.h"

namespace pgsink::scan {

// One file as one statement sees it. It is opened when first read.
class Source {
 public:
  explicit Source(std::string path) : path_(std::move(path)) {}
  ~Source();
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  // A second connection can join a snapshot only as it begins.
  void expect_large_scan() { wants_twin_ = true; }

  Snapshot& snapshot();

  // Returns what `body` makes of the snapshot, and starts again if a writer voids that.
  template <typename Body>
  auto read(const Body& body) {
    for (;;) {
      try {
        return body(snapshot());
      } catch (const SourceChanged&) {
        if (!may_reopen()) throw;
        close();
      }
    }
  }

  // Null if there is none, or another scan has it.
  Snapshot* borrow_twin();
  void return_twin() { twin_is_lent_ = false; }

  // Until the statement has seen something of it, the file can be read anew.
  void mark_seen() { seen_ = true; }
  bool may_reopen() { return !seen_ && ++reopenings_ <= kMostReopenings; }
  void close() { snapshot_.reset(); }

 private:
  static constexpr int kMostReopenings = 5;

  std::string path_;
  std::unique_ptr<Snapshot> snapshot_;
  bool wants_twin_ = false;
  bool twin_is_lent_ = false;
  bool seen_ = false;
  int reopenings_ = 0;
};

// What the scans of one statement share. It closes its files when the last of them ends.
class StatementScope {
 public:
  // Scans share a scope exactly where local tables would share a view of the data: when they run
  // under the same PostgreSQL snapshot. It must be kept from being freed while the scope lives.
  using Id = const void*;
  static std::shared_ptr<StatementScope> of(Id id);

  Source& source(const std::string& path);

  bool has_warned = false;  // of a repair

 private:
  std::map<std::string, Source> sources_;
};

}  // namespace pgsink::scan
