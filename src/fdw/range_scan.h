#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/worker.h"
#include "fdw/batch_reader.h"

namespace pgsink::scan {

// Reads a set of rowids piece by piece and returns the batches in rowid order. With a helper, two
// threads share the pieces: the caller reads one whenever the next batch is not ready.
class RangeScan {
 public:
  RangeScan(BatchReader& reader, size_t width, bool descending)
      : reader_(reader), width_(width), descending_(descending) {}
  ~RangeScan() { dismiss_helper(); }

  // There must be no helper.
  void start(RowidSet rowids, uint64_t first_piece);

  // It lasts until the next call. Null at the end.
  const ScanBatch* next();

  // Whether enough has been read, and enough remains, to pay for a thread.
  bool wants_helper() const;
  void add_helper(BatchReader& reader);
  void dismiss_helper() { helper_.reset(); }

 private:
  struct Piece {
    enum class State : uint8_t { Waiting, Reading, Read };

    RowidSet rowids;
    State state = State::Waiting;
    std::unique_ptr<ScanBatch> batch;
  };
  using Lock = std::unique_lock<std::mutex>;

  bool read_piece(BatchReader& reader, Lock& lock);
  std::list<Piece>::iterator claim();
  void resize_pieces(double rowids, const ScanBatch& batch, bool overflowed);
  void help(BatchReader& reader);

  BatchReader& reader_;
  const size_t width_;
  const bool descending_;
  std::unique_ptr<ScanBatch> current_;
  uint64_t pages_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  RowidSet uncut_;
  uint64_t piece_rowids_ = 0;
  std::list<Piece> pieces_;  // in the order of the scan
  size_t bytes_ahead_ = 0;
  std::vector<std::unique_ptr<ScanBatch>> spare_;
  bool stopping_ = false;
  std::exception_ptr helper_failure_;

  std::optional<Worker> helper_;
};

}  // namespace pgsink::scan
