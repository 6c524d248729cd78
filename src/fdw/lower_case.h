#pragma once

#include <bitset>
#include <map>
#include <string>
#include <string_view>

namespace pgsink::scan {

// A collation's lower(), for any thread. ASCII letters have their usual lower case.
class LowerCase {
 public:
  // `pairs` has two lines for each other character that matters: itself, and its lower case.
  explicit LowerCase(std::string_view pairs);

  // The result lasts until this thread's next call.
  std::string_view of(std::string_view text) const;

 private:
  std::map<std::string, std::string, std::less<>> lowered_;
  std::bitset<256> first_bytes_;
};

}  // namespace pgsink::scan
