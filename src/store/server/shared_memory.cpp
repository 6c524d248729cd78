#include "store/server/shared_memory.h"

#include <algorithm>

#include "store/server/boundary.h"
#include "store/server/shim/shared_memory.h"

namespace pgsink {
namespace {

// One ProcessEntry for each process follows this structure in the segment.
SharedMemory::Contents* contents = nullptr;

size_t process_limit() { return static_cast<size_t>(pgsink_host_process_limit()); }

void leave() {
  SharedMemory().own() = {};
  contents = nullptr;
}

}  // namespace

void SharedMemory::attach() {
  if (is_attached()) return;
  void* memory = nullptr;
  check_host(pgsink_host_attach_shared(sizeof(Contents) + process_limit() * sizeof(ProcessEntry),
                                       leave, &memory));
  contents = static_cast<Contents*>(memory);
}

bool SharedMemory::is_attached() { return contents != nullptr; }

SharedMemory::SharedMemory() { pgsink_host_lock_shared(); }

SharedMemory::~SharedMemory() { pgsink_host_unlock_shared(); }

SharedMemory::Contents* SharedMemory::operator->() const { return contents; }

std::span<ProcessEntry> SharedMemory::processes() const {
  return {reinterpret_cast<ProcessEntry*>(contents + 1), process_limit()};
}

ProcessEntry& SharedMemory::own() const {
  return processes()[static_cast<size_t>(pgsink_host_process_number())];
}

ProcessEntry* SharedMemory::follower(ServerKey key, Following kind) const {
  for (ProcessEntry& process : processes()) {
    if (process.following == kind && process.key == key) return &process;
  }
  return nullptr;
}

ServerKey key_of(Oid server) { return {store().session().database, server}; }

void copy_text(std::string_view text, std::span<char> field) {
  size_t size = std::min(text.size(), field.size() - 1);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  field[text.copy(field.data(), size)] = '\0';
}

}  // namespace pgsink
