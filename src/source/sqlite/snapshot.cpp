#include "source/sqlite/snapshot.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "base/interrupt.h"
#include "source/sqlite/connection_rules.h"
#include "source/sqlite/file/vfs.h"
#include "source/sqlite/statement.h"
#include "values/time.h"

namespace pgsink {
namespace {

constexpr int kStepsBetweenPolls = 10'000;

std::shared_ptr<const FileImage> open_image(const std::string& path, Protection protection,
                                            std::chrono::milliseconds patience) {
  start_sqlite();
  return FileImage::open(path, protection, patience);
}

void instant_function(sqlite3_context* context, int count, sqlite3_value** arguments) {
  TimeFormat format;
  if (count == 3) {
    format = {static_cast<TimeUnit>(sqlite3_value_int(arguments[1])),
              static_cast<TimeFormat::Basis>(sqlite3_value_int(arguments[2]))};
  }
  if (const auto instant = instant_of(raw_value(arguments[0], false), format)) {
    sqlite3_result_int64(context, *instant);
  }
}

}  // namespace

void Snapshot::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Snapshot::Snapshot(const std::string& path, Protection protection,
                   std::chrono::milliseconds patience)
    : Snapshot(path, open_image(path, protection, patience)) {}

Snapshot::Snapshot(std::string given_path, std::shared_ptr<const FileImage> image)
    : given_path_(std::move(given_path)) {
  pages_.use(std::move(image));
  connect();
}

Snapshot::~Snapshot() = default;

std::unique_ptr<Snapshot> Snapshot::open_with_twin(const std::string& path) {
  auto first = std::make_unique<Snapshot>(path);
  first->twin_.reset(new Snapshot(path, first->shared_image()));
  return first;
}

void Snapshot::connect() {
  statements_.clear();
  connection_.reset();
  reflected.reset();
  sqlite3* db = nullptr;
  const int code = open_connection(pages_, &db);
  connection_.reset(db);
  if (code != SQLITE_OK) fail(code);
  sqlite3_extended_result_codes(db, 1);
  restrict_connection(db);
  sqlite3_progress_handler(
      db, kStepsBetweenPolls,
      [](void* self) -> int { return static_cast<Snapshot*>(self)->must_stop(); }, this);
  for (const int arguments : {1, 3}) {
    sqlite3_create_function(db, "pgsink_instant", arguments,
                            SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, nullptr,
                            instant_function, nullptr, nullptr);
  }

  schema_version_ = begin();
  Statement encoding(*this, "PRAGMA encoding");
  utf8_ = encoding.step() && encoding.column(0).bytes == "UTF-8";
  position_ = image().position();
}

// Returns the version of the schema.
int64_t Snapshot::begin() {
  run_kept("BEGIN");
  return run_kept("PRAGMA schema_version");
}

// Returns the first value of the result, if it has one.
int64_t Snapshot::run_kept(const std::string& sql) {
  Statement statement(*this, sql, Statement::kKept);
  return statement.step() ? statement.column(0).integer : 0;
}

void Snapshot::close() {
  if (!pages_.has_image()) return;
  try {
    run_kept("COMMIT");
  } catch (const Error&) {
    // A failed statement may have ended the transaction already.
  }
  pages_.use(nullptr);
}

bool Snapshot::renew(Protection protection, std::chrono::milliseconds patience) {
  close();
  pages_.use(open_image(given_path_, protection, patience));
  // Another file may have the same version number, so only the WAL makes it proof.
  const bool is_same = image().pages_written_since(position_) && begin() == schema_version_;
  if (!is_same) connect();
  position_ = image().position();
  return is_same;
}

void Snapshot::shrink_cache() { Statement(*this, "PRAGMA cache_size = -256").step(); }

bool Snapshot::must_stop() const { return abandoned_ || interrupt_pending(); }

void Snapshot::stop_if_asked() const {
  if (must_stop()) throw interrupted_error();
}

void Snapshot::fail(int code) const {
  stop_if_asked();
  require_intact();
  const std::string message = fmt::format(
      "could not read \"{}\": {}", path(),
      sqlite3_extended_errcode(handle()) == code ? sqlite3_errmsg(handle()) : sqlite3_errstr(code));
  switch (code & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      throw Error(sqlstate::kDataCorrupted, message,
                  "Check the file with PRAGMA integrity_check in the sqlite3 shell.");
    case SQLITE_NOMEM:
      throw Error(sqlstate::kOutOfMemory, message, "Free some memory and try again.");
    case SQLITE_TOOBIG:
      throw Error(sqlstate::kProgramLimit, message, "Leave out the column that holds the value.");
    case SQLITE_ERROR:
      throw Error(sqlstate::kDataException, message,
                  "Run pgsink_doctor() to see what has changed in the file.");
    default:
      throw Error(sqlstate::kIoError, message, "Check the file and the disk that holds it.");
  }
}

}  // namespace pgsink
