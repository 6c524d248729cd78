#include "host/session.h"

#include "host/boundary.h"

namespace pgsink::host {
namespace {

void report(PgsinkLevel level, const PgsinkError& what) {
  check_host(pgsink_host_report(level, &what));
}

}  // namespace

PgsinkSession session() {
  PgsinkSession current{};
  pgsink_host_session(&current);
  return current;
}

bool has_rights_of(Oid member, Oid role) {
  bool result = member == role;
  if (!result) check_host(pgsink_host_has_rights_of(member, role, &result));
  return result;
}

void check_interrupts() { check_host(pgsink_host_check_interrupts()); }

void subtransaction(const Body& body) {
  Callback callback(body);
  callback.check(pgsink_host_subtransaction(decltype(callback)::call, &callback));
}

void as_role(Oid role, const Body& body) {
  Callback callback(body);
  callback.check(pgsink_host_as_role(role, decltype(callback)::call, &callback));
}

void set(const char* setting, const char* value) { check_host(pgsink_host_set(setting, value)); }

void log(const std::string& message) { report(PGSINK_LOG, {.message = message.c_str()}); }

void notice(const std::string& message) { report(PGSINK_NOTICE, {.message = message.c_str()}); }

void warn(const Error& warning) {
  report(PGSINK_WARNING, {warning.sqlstate.c_str(), warning.message.c_str(), warning.detail.c_str(),
                          warning.hint.c_str()});
}

}  // namespace pgsink::host
