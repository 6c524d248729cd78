#include "source/sqlite/statement.h"

namespace pgsink {
namespace {

int bind_value(sqlite3_stmt* handle, int parameter, const RawValue& value) {
  // A null pointer would bind NULL.
  const char* bytes = value.bytes.empty() ? "" : value.bytes.data();
  switch (value.storage) {
    case Storage::Integer:
      return sqlite3_bind_int64(handle, parameter, value.integer);
    case Storage::Real:
      return sqlite3_bind_double(handle, parameter, value.real);
    case Storage::Text:
      return sqlite3_bind_text64(handle, parameter, bytes, value.bytes.size(), SQLITE_TRANSIENT,
                                 SQLITE_UTF8);
    case Storage::Blob:
      return sqlite3_bind_blob64(handle, parameter, bytes, value.bytes.size(), SQLITE_TRANSIENT);
    default:
      return sqlite3_bind_null(handle, parameter);
  }
}

}  // namespace

Statement::Statement(Snapshot& snapshot, std::string_view sql, Reuse reuse) : snapshot_(snapshot) {
  if (reuse == kKept) kept_ = snapshot.statements().take(sql);
  if (kept_ && (handle_ = kept_.mapped().get()) != nullptr) return;
  const int code = sqlite3_prepare_v2(snapshot.handle(), sql.data(), static_cast<int>(sql.size()),
                                      &handle_, nullptr);
  if (code != SQLITE_OK) snapshot.fail(code);
  if (kept_) kept_.mapped().reset(handle_);
}

Statement::~Statement() {
  if (!kept_) {
    sqlite3_finalize(handle_);
  } else if (sqlite3_db_handle(handle_) == snapshot_.handle()) {
    snapshot_.statements().give_back(std::move(kept_));
  }
}

Statement& Statement::bind(int parameter, const RawValue& value) {
  const int code = bind_value(handle_, parameter, value);
  if (code != SQLITE_OK) snapshot_.fail(code);
  return *this;
}

}  // namespace pgsink
