#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sink/server.h"

namespace pgsink::postgres {

// How to reach the source. It holds the password, so no part of it goes into a message.
struct Login {
  std::string server;
  Options keywords;  // libpq's
  bool must_use_password = true;
};

// From the server's options and its owner's user mapping. Call it as the owner.
Login login_for(const Server& server);

Error password_required(const std::string& server, std::string detail);

}  // namespace pgsink::postgres
