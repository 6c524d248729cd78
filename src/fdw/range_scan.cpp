#include "fdw/range_scan.h"

#include <algorithm>

namespace pgsink::scan {
namespace {

// A piece is a few hundred microseconds of work, however dense the rowids or wide the rows.
constexpr uint32_t kPiecePages = 256;
constexpr uint64_t kLargestPiece = uint64_t{1} << 62;
constexpr size_t kPiecesAhead = 64;
constexpr size_t kBytesAhead = size_t{4} << 20;

}  // namespace

void RangeScan::start(RowidSet rowids, uint64_t first_piece) {
  uncut_ = std::move(rowids);
  piece_rowids_ = first_piece;
  pieces_.clear();
  bytes_ahead_ = 0;
  pages_ = 0;
}

const ScanBatch* RangeScan::next() {
  Lock lock(mutex_);
  if (current_) spare_.push_back(std::move(current_));
  while (pieces_.empty() || pieces_.front().state != Piece::State::Read) {
    if (helper_failure_) std::rethrow_exception(helper_failure_);
    if (pieces_.empty() && uncut_.empty()) return nullptr;
    if (!read_piece(reader_, lock)) changed_.wait(lock);
  }
  current_ = std::move(pieces_.front().batch);
  pieces_.pop_front();
  bytes_ahead_ -= current_->rows.arena.used();
  pages_ += current_->pages;
  changed_.notify_all();
  return current_.get();
}

// False if there is nothing to read for now.
bool RangeScan::read_piece(BatchReader& reader, Lock& lock) {
  if (spare_.empty()) spare_.push_back(std::make_unique<ScanBatch>(width_));
  const auto piece = claim();
  if (piece == pieces_.end()) return false;
  piece->state = Piece::State::Reading;
  piece->batch = std::move(spare_.back());
  spare_.pop_back();

  lock.unlock();
  const double rowids = piece->rowids.size();
  reader.read(piece->rowids, descending_, *piece->batch);
  lock.lock();

  const bool overflowed = !piece->rowids.empty();
  resize_pieces(rowids - piece->rowids.size(), *piece->batch, overflowed);
  if (overflowed) pieces_.insert(std::next(piece), {std::move(piece->rowids)});
  piece->state = Piece::State::Read;
  bytes_ahead_ += piece->batch->rows.arena.used();
  changed_.notify_all();
  return true;
}

std::list<RangeScan::Piece>::iterator RangeScan::claim() {
  const auto piece = std::find_if(pieces_.begin(), pieces_.end(), [](const Piece& other) {
    return other.state == Piece::State::Waiting;
  });
  const auto ahead = static_cast<size_t>(std::distance(pieces_.begin(), piece));
  if (ahead >= kPiecesAhead || (ahead > 0 && bytes_ahead_ >= kBytesAhead)) return pieces_.end();
  if (piece == pieces_.end()) {
    if (uncut_.empty()) return piece;
    return pieces_.insert(piece, {uncut_.take(piece_rowids_, descending_)});
  }
  // What overflowed may be most of the table, where sparse rowids have turned dense.
  RowidSet taken = piece->rowids.take(piece_rowids_, descending_);
  if (!piece->rowids.empty()) return pieces_.insert(piece, {std::move(taken)});
  piece->rowids = std::move(taken);
  return piece;
}

void RangeScan::resize_pieces(double rowids, const ScanBatch& batch, bool overflowed) {
  const double load = std::max(batch.fullness(), static_cast<double>(batch.pages) / kPiecePages);
  // Aims below a full batch, and grows by steps, as the query may stop at any row.
  const double fitting = rowids * std::min(4.0, 0.75 / std::max(load, 0.01));
  const auto size = static_cast<uint64_t>(std::clamp<double>(fitting, 1, kLargestPiece));
  piece_rowids_ = overflowed || load > 1 ? size : std::max(size, piece_rowids_);
}

bool RangeScan::wants_helper() const {
  return !helper_ && pages_ >= kPiecePages && uncut_.has_more_than(2 * piece_rowids_);
}

void RangeScan::add_helper(BatchReader& reader) {
  stopping_ = false;
  helper_.emplace([this, &reader] { help(reader); },
                  [this, &reader] {
                    const Lock lock(mutex_);
                    stopping_ = true;
                    reader.interrupt();
                    changed_.notify_all();
                  });
}

void RangeScan::help(BatchReader& reader) {
  Lock lock(mutex_);
  try {
    while (!stopping_) {
      if (!read_piece(reader, lock)) changed_.wait(lock);
    }
  } catch (...) {
    helper_failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace pgsink::scan
