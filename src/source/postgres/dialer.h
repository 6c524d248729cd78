#pragma once

#include <chrono>

#include "base/libpq_link.h"
#include "source/postgres/login.h"

namespace pgsink::postgres {

struct DialOptions {
  bool for_replication = false;
  bool interruptible = true;
  bool shows_sqlstate = false;  // in the detail of the error
  std::chrono::milliseconds timeout{};
};

struct Dialed {
  LibpqConnection connection;
  Host host;  // with the address that answered
};

// Connects to the first of the login's hosts that accepts; of several, only a primary counts. An
// address that stays silent is not given up, but the next one is tried beside it.
Dialed dial(const Login& login, const DialOptions& options);

}  // namespace pgsink::postgres
