#pragma once

#include <functional>

#include "rows/locator.h"
#include "sink/record_store.h"

namespace pgsink {

// The keys of rows that a pass wrote without having seen every change. The page map may not
// describe what it wrote, so a change and its undoing would cancel out. The next exact pass reads
// them again.
class RecheckList {
 public:
  RecheckList(RecordStore& store, const std::string& table)
      : store_(store), series_{table, "recheck keys"} {}

  void add(const std::vector<std::string_view>& keys) const;
  // Passes the list a part at a time.
  using Receiver = std::function<void(std::vector<Locator>)>;
  void read_all(const Receiver& receiver) const { each_part(receiver, false); }
  void take_all(const Receiver& receiver) const { each_part(receiver, true); }

 private:
  void each_part(const Receiver& receiver, bool removes) const;

  RecordStore& store_;
  RecordStore::Series series_;
};

}  // namespace pgsink
