#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "sink/server.h"

namespace pgsink::postgres {

// The source, or the way to it, has failed.
class SourceError : public Error {
 public:
  using Error::Error;
};

struct Host {
  std::string name;
  std::string port;
  std::string address;  // numeric; empty until the name has been resolved

  bool is_socket() const { return name.empty() || name[0] == '/' || name[0] == '@'; }
};

// How to reach the source. It holds the password, so no part of it goes into a message.
struct Login {
  std::string server;
  std::vector<Host> hosts;
  Options keywords;  // libpq's other ones
  bool requires_encryption = false;
  bool must_use_password = true;
  std::chrono::milliseconds timeout{};  // as network_timeout() gave it
};

// From the server's options and its owner's user mapping. Call it as the owner.
Login login_for(const Server& server);

// How long a source may be silent: the target's wal_receiver_timeout. Zero sets no limit.
std::chrono::milliseconds network_timeout();

Error password_required(const std::string& server, std::string detail);

}  // namespace pgsink::postgres
