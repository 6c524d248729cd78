#pragma once

#include <cstdint>
#include <string>

namespace pgsink {

// The size and times of a database and its WAL, in one number. It takes no open file.
struct DatabaseStamp {
  static DatabaseStamp of(const std::string& path);

  int64_t hash = 0;
  bool is_settled = true;  // a later write cannot leave the same times
};

}  // namespace pgsink
