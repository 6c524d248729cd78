#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace pgsink {

// Learns from inotify what happens in some directories. Files come and go, so they are not watched
// themselves.
class DirectoryEvents {
 public:
  // Whether writes to a directory's files are wanted, or only changes to its list of names.
  enum class Interest { Names, Writes };

  // Watches these from now on, and no others. Returns those for which the system refuses.
  std::set<std::string> watch(const std::map<std::string, Interest>& directories);

  // Passes each event since the last call. Returns false if some were lost, or a directory itself
  // has gone, so that watch() must be called again.
  using Receiver = std::function<void(const std::string& directory, std::string_view name)>;
  bool drain(const Receiver& receiver);

  // Readable once there is an event. Negative if the system has refused to watch anything.
  int descriptor() const { return watched_.empty() ? -1 : events_.get(); }

 private:
  Descriptor events_;
  std::multimap<int, std::string> watched_;  // links may lead to one directory by several paths
};

}  // namespace pgsink
