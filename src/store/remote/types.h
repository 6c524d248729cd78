#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "sink/store.h"

namespace pgsink::remote {

// What the target says of its types. It asks about each once, and not about the common ones.
class Types {
 public:
  PgsinkType describe(Oid oid, int32_t typmod);
  // `find_typmod` is called only once the server has accepted the text as a type's name.
  PgsinkType parse(const std::string& name, const std::function<int32_t()>& find_typmod);
  std::string name(Oid oid, int32_t typmod);
  // The type of an array of this base type. Zero where there is none, as for an array.
  Oid array_of(Oid base_oid) { return facts(base_oid).array_oid; }

 private:
  struct Facts {
    Oid base_oid = 0;
    int32_t base_typmod = -1;  // of a domain
    Oid array_oid = 0;
  };

  static std::map<Oid, Facts> common_facts();
  const Facts& facts(Oid oid);

  std::map<Oid, Facts> facts_ = common_facts();
  std::map<std::pair<Oid, int32_t>, std::string> names_;
  std::map<std::string, PgsinkType> parsed_;
};

}  // namespace pgsink::remote
