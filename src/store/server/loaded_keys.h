#pragma once

#include <optional>
#include <span>
#include <vector>

#include "rows/rows.h"
#include "store/server/shim/load.h"

namespace pgsink {

// The text keys of a load, and where each row went. Sorting them by their bytes is several times
// as fast as a REINDEX, and for ids it gives the order of most collations.
class LoadedKeys {
 public:
  // `instance` is the constant that stands beside each key, if the table has one.
  explicit LoadedKeys(std::optional<std::string_view> instance);

  // False where a key is too long or they take too much memory. They are then of no use.
  bool add(std::string_view key, PgsinkPlace place);

  struct Sorted {
    PgsinkRows keys;  // the key, then the instance
    const PgsinkPlace* places;
  };
  // Lasts as long as this object.
  Sorted sort();

 private:
  Rows keys_;
  Datum instance_ = 0;
  std::vector<PgsinkPlace> places_;
  std::vector<uint32_t> order_;
};

}  // namespace pgsink
