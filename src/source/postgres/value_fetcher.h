#pragma once

#include <deque>
#include <vector>

#include "source/postgres/capture.h"
#include "source/postgres/wire.h"

namespace pgsink::postgres {

// Asks the source for values that a change does not carry. They may be newer than the change. If
// so, the change that made them follows.
class ValueFetcher {
 public:
  ValueFetcher(const CapturedTable& captured, Connection& source)
      : captured_(captured), source_(source) {}

  // Fills these cells of a row that transaction `xid` wrote. They outlast the next call. Returns
  // false if no row has its key any more.
  bool fetch(const std::vector<size_t>& wanted, uint32_t xid, Cells& row);

  // The caller must then make sure that the columns had their planned names all along.
  bool has_fetched() const { return fetches_ > 0; }

 private:
  const CapturedTable& captured_;
  Connection& source_;
  uint32_t visible_xid_ = 0;
  int64_t fetches_ = 0;
  std::deque<Record> fetched_;
};

}  // namespace pgsink::postgres
