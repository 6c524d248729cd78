#pragma once

#include <map>
#include <string>

#include "sink/target.h"

namespace pgsink {

// What the target and the server's options were like when the files' stamps were stored. A pass
// skips an unchanged file only while this holds, and so still notices a table that was truncated.
class TargetRecord {
 public:
  // Reads the stored record.
  explicit TargetRecord(const Target& target);

  // Compares it with the present, and then describes the present.
  bool renew(const Target& target);
  void add_table(const Target& target, const std::string& name);
  // Writes it if it has changed.
  void store(const Target& target);

  // Some table's rows expire, so a pass needs the files' plans though no file has changed.
  bool has_retention = false;

 private:
  std::string pack() const;

  uint64_t options_ = 0;
  std::map<std::string, uint64_t> tables_;
  std::string stored_;
};

}  // namespace pgsink
