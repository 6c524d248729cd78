#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "base/error.h"
#include "source/sqlite/files.h"

struct sqlite3;

namespace pgsink {

// The snapshot no longer holds. Whoever has released nothing yet may start again.
class SourceChanged : public Error {
 public:
  explicit SourceChanged(const std::string& path);
};

// A read-only connection with one read transaction that lasts as long as the object. Keep it
// briefly: an open reader holds back the owner's checkpoints and its clean exit.
// One thread at a time may use it. Its queries can call pgsink_instant(x), which is instant_of().
class Snapshot {
 public:
  // Setting `stop` has the effect of abandon().
  explicit Snapshot(const std::string& path, const std::atomic<bool>* stop = nullptr);
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  // Opens a snapshot and a twin() that sees the same data, for a second thread. There is no twin
  // if a busy writer came between every time.
  static std::unique_ptr<Snapshot> open_with_twin(const std::string& path);
  Snapshot* twin() const { return twin_.get(); }

  // Throws SourceChanged if a writer may have changed what was read. Call it before releasing rows.
  void require_intact() const;

  // Makes the running statement, and every later one, fail. Any thread may call it.
  void abandon() { abandoned_ = true; }

  // SQLite asks only every few thousand rows, which is too seldom when they are huge.
  void stop_if_asked() const;

  // A scan reads each page once, so a cache larger than the processor's only costs page faults.
  void shrink_cache();

  bool is_wal();
  // Whether another process has the WAL database open.
  bool has_writer() const;
  bool is_utf8() const { return utf8_; }
  const std::string& path() const { return path_; }
  sqlite3* handle() const { return connection_.get(); }

  // Throws the Error for a result code that SQLite has just returned.
  [[noreturn]] void fail(int code) const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  void connect();
  int begin();
  void open();
  bool files_are_unchanged() const;
  bool must_stop() const;
  bool keep_waiting() const;
  int64_t data_version();

  std::string path_;
  const std::atomic<bool>* stop_;
  std::atomic<bool> abandoned_ = false;
  std::chrono::steady_clock::time_point give_up_at_;
  bool utf8_ = false;
  bool unguarded_ = false;
  FileStamp database_stamp_;
  FileStamp wal_stamp_;
  FileStamp shm_stamp_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::unique_ptr<Snapshot> twin_;
};

}  // namespace pgsink
