#pragma once

#include <string>

#include "base/error.h"

namespace pgsink {

// The owner overwrote what was being read. Whoever has released nothing yet may start again.
class SourceChanged : public Error {
 public:
  explicit SourceChanged(const std::string& path)
      : Error(sqlstate::kSerializationFailure, "\"" + path + "\" changed while it was being read",
              "Run the statement again.") {}
};

}  // namespace pgsink
