#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "source/source_changed.h"
#include "source/sqlite/file/page_cache.h"
#include "source/sqlite/file/paths.h"
#include "source/sqlite/statement_cache.h"

struct sqlite3;

namespace pgsink {

struct SourceSchema;

// A SQLite connection that reads one commit of a file. One thread at a time may use it. Its queries
// can call pgsink_instant(x [, unit, basis]), which is instant_of().
class Snapshot {
 public:
  // Keep a locked snapshot briefly: it holds back the owner's checkpoints and its clean exit.
  explicit Snapshot(const std::string& path, Protection protection = Protection::Locked,
                    std::chrono::milliseconds patience = FileImage::kPatience);
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  // Opens a locked snapshot and a twin() that sees the same data, for a second thread.
  static std::unique_ptr<Snapshot> open_with_twin(const std::string& path);
  Snapshot* twin() const { return twin_.get(); }

  // Lets go of the files. No statement may be running, and none may run before renew().
  void close();
  // Moves on to the newest commit. That is cheaper than a new snapshot, which parses the schema.
  // Returns whether the WAL proves that the schema is the same as before.
  bool renew(Protection protection, std::chrono::milliseconds patience = FileImage::kPatience);

  // Throws SourceChanged if a writer may have changed what was read. Call it before releasing rows.
  void require_intact() const { image().require_intact(); }

  // Makes the running statement fail, and every later one until resume(). Any thread may call it.
  void abandon() { abandoned_ = true; }
  void resume() { abandoned_ = false; }
  // SQLite asks only every few thousand rows, which is too seldom when they are huge.
  void stop_if_asked() const;

  // A scan reads each page once, so a cache larger than the processor's only costs page faults.
  void shrink_cache();

  const FileImage& image() const { return pages_.image(); }
  std::shared_ptr<const FileImage> shared_image() const { return pages_.shared_image(); }
  PageCache& pages() { return pages_; }
  bool is_utf8() const { return utf8_; }
  const std::string& path() const { return image().path(); }
  sqlite3* handle() const { return connection_.get(); }

  StatementCache& statements() { return statements_; }

  // What reflect() has found, for as long as the schema is known to be the same.
  std::shared_ptr<const SourceSchema> reflected;

  // Throws the Error for a result code that SQLite has just returned.
  [[noreturn]] void fail(int code) const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  Snapshot(std::string given_path, std::shared_ptr<const FileImage> image);

  void connect();
  int64_t begin();
  int64_t run_kept(const std::string& sql);
  bool must_stop() const;

  std::string given_path_;
  std::atomic<bool> abandoned_ = false;
  bool utf8_ = false;
  // The commit at which the connection last read the schema, and the schema's version then.
  FilePosition position_;
  int64_t schema_version_ = 0;
  PageCache pages_;
  std::unique_ptr<sqlite3, Close> connection_;
  StatementCache statements_;
  std::unique_ptr<Snapshot> twin_;
};

}  // namespace pgsink
