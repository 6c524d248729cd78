#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/error.h"
#include "shim/host.h"

// The backend that the core runs in. For the main thread only, and never from a destructor.
namespace pgsink::host {

using Oid = uint32_t;
using Body = std::function<void()>;

PgsinkSession session();
bool has_rights_of(Oid member, Oid role);
void check_interrupts();

// If the body throws, its work is undone before the exception goes on.
void subtransaction(const Body& body);

// As `role`, in a restricted operation, with a safe search_path. To catch what the body throws
// and go on, put a subtransaction around this.
void as_role(Oid role, const Body& body);

// Lasts until the enclosing as_role ends.
void set(const char* setting, const char* value);

void log(const std::string& message);
void notice(const std::string& message);
void warn(const Error& warning);

}  // namespace pgsink::host
