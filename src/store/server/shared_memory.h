#pragma once

#include <algorithm>
#include <span>

#include "sink/shared_status.h"
#include "store/server/shim/follow.h"

namespace pgsink {

struct ServerKey {
  Oid database;
  Oid server;

  bool operator==(const ServerKey&) const = default;
};

enum class Following { No, InBackground, InSession };

// What one process is doing. All of it is zero in a process that does nothing for pgsink.
struct ProcessEntry {
  int pid;
  ServerKey key;
  Following following;
  Instant following_since;
  Instant current_at;
  bool asked_to_give_way;
  char table[PGSINK_NAME_SIZE];  // the table being loaded, if any
  int64_t rows_done;
  int64_t rows_estimated;  // -1 if it is unknown
};

struct FailureEntry {
  ServerKey key;
  Instant started_at;
  Instant at;
  int64_t count;
  bool needs_reload;
  char message[1000];
};

// The entries in use come first.
template <typename Entry, size_t kCapacity>
struct SharedList {
  std::span<Entry> used() { return {entries, size}; }
  void erase(Entry* entry) { std::copy(entry + 1, entries + size--, entry); }
  bool is_full() const { return size == kCapacity; }

  size_t size;
  Entry entries[kCapacity];
};

// Holds the lock on the memory that pgsink's processes share. Do not call the store meanwhile.
class SharedMemory {
 public:
  // This must have succeeded before an object is made.
  static void attach();
  static bool is_attached();

  SharedMemory();
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  struct Contents {
    SharedList<FailureEntry, 512> failures;  // oldest first
    SharedList<PgsinkAssignment, 1024> followers_to_start;
    int launcher_pid;
  };

  Contents* operator->() const;
  std::span<ProcessEntry> processes() const;
  ProcessEntry& own() const;
  // Null if the server has no follower of that kind.
  ProcessEntry* follower(ServerKey key, Following kind) const;
};

// The key of a server in this session's database.
ServerKey key_of(Oid server);

// Copies as much of the text as fits, and never a part of a UTF-8 character.
void copy_text(std::string_view text, std::span<char> field);

}  // namespace pgsink
