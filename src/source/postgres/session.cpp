#include "source/postgres/session.h"

#include "base/quote.h"

namespace pgsink::postgres {

Connection& CaptureSession::source() {
  if (!source_) source_.emplace(login_for(server), Connection::Use::Queries);
  return *source_;
}

bool CaptureSession::shares_cluster() {
  const Record started = source().query_one("SELECT pg_postmaster_start_time()");
  return Query("SELECT WHERE pg_postmaster_start_time() = $1::timestamptz")
      .text(started.text(0))
      .finds_row();
}

std::optional<Position> CaptureSession::adopt(const std::string& stored_position) {
  std::optional<Position> position = Position::parse(stored_position);
  slot_name_ = owner().slot_for(position);
  return position;
}

void CaptureSession::drop_publication_unless_used() {
  unused_publication_ = {login(), publication().oid_if_complete()};
}

void CaptureSession::drop_unused_publication() noexcept {
  if (!unused_publication_) return;
  const auto& [login, oid] = *unused_publication_;
  try {
    Connection source(login, Connection::Use::CleanUp);
    // Another session may have loaded meanwhile, through this publication or a new one.
    if (Publication(source, slot_name_).oid_if_complete() == oid &&
        !Slot(source, slot_name_).status().exists) {
      source.query("DROP PUBLICATION " + quote_name(slot_name_));
    }
  } catch (const std::exception&) {
    // It retains no WAL, and the next load or pgsink_stop drops it.
  }
}

void CaptureSession::forget() {
  feed.reset();
  capture.reset();
}

void CaptureSession::disconnect() {
  forget();
  early_snapshot.reset();
  source_.reset();
}

}  // namespace pgsink::postgres
