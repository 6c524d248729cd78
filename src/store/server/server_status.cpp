#include "store/server/server_status.h"

#include <algorithm>
#include <list>

#include "store/server/boundary.h"
#include "store/server/shim/durability.h"
#include "store/server/shim/shared_memory.h"

namespace pgsink {
namespace {

// Failures that this process's open transaction has added to a state row.
struct BeingStored {
  ServerKey key;
  int64_t count;
};

std::list<BeingStored> being_stored;

FailureEntry* find_failure(const SharedMemory& shared, ServerKey key) {
  const std::span<FailureEntry> failures = shared->failures.used();
  const auto found = std::ranges::find(failures, key, &FailureEntry::key);
  return found == failures.end() ? nullptr : &*found;
}

// A full list gives up the oldest entry, and first one that has been stored.
FailureEntry& new_failure(const SharedMemory& shared, ServerKey key) {
  auto& failures = shared->failures;
  const auto worth = [](const FailureEntry& old) { return std::pair(old.unstored > 0, old.at); };
  FailureEntry& entry = failures.is_full() ? *std::ranges::min_element(failures.entries, {}, worth)
                                           : failures.entries[failures.size++];
  return entry = {.key = key};
}

void finish_storing(void* context, bool aborted) {
  const auto* stored = static_cast<const BeingStored*>(context);
  if (!aborted) {
    const SharedMemory shared;
    if (FailureEntry* entry = find_failure(shared, stored->key)) {
      entry->unstored = std::max<int64_t>(entry->unstored - stored->count, 0);
    }
  }
  being_stored.remove_if([&](const BeingStored& other) { return &other == stored; });
}

class StatusInSharedMemory : public SharedStatus {
 public:
  void open() override { SharedMemory::attach(); }

  std::optional<FollowerStatus> follower_of(Oid server) override {
    open();
    const ServerKey key = key_of(server);
    const SharedMemory shared;
    for (const Following kind : {Following::InBackground, Following::InSession}) {
      if (const ProcessEntry* found = shared.follower(key, kind)) {
        return FollowerStatus{found->pid, kind == Following::InBackground, found->following_since,
                              found->current_at};
      }
    }
    return std::nullopt;
  }

  std::vector<Progress> progress() override {
    open();
    const Oid database = store().session().database;
    std::vector<Progress> loads;
    const SharedMemory shared;
    for (const ProcessEntry& process : shared.processes()) {
      if (process.table[0] == '\0' || process.key.database != database) continue;
      loads.push_back({process.key.server, process.pid, process.table, process.rows_done});
      if (process.rows_estimated >= 0) loads.back().rows_estimated = process.rows_estimated;
    }
    return loads;
  }

  void show_current(Instant instant) noexcept override {
    if (SharedMemory::is_attached()) SharedMemory().own().current_at = instant;
  }

  void clear_following() noexcept override {
    if (SharedMemory::is_attached()) SharedMemory().own() = {};
  }

  void add_failure(Oid server, const std::string& message, bool needs_reload) noexcept override {
    // No pass on a standby could ever clear it, and its target is as current as the primary's.
    if (!SharedMemory::is_attached() || pgsink_host_is_standby()) return;
    const ServerKey key = key_of(server);
    const SharedMemory shared;
    FailureEntry* known = find_failure(shared, key);
    FailureEntry& entry = known != nullptr ? *known : new_failure(shared, key);
    entry.at = current_instant();
    entry.unstored += 1;
    entry.needs_reload = needs_reload;
    copy_text(message, entry.message);
  }

  std::optional<Failure> last_failure(Oid server) override {
    open();
    const ServerKey key = key_of(server);
    const SharedMemory shared;
    const FailureEntry* entry = find_failure(shared, key);
    if (entry == nullptr) return std::nullopt;
    Failure failure{entry->at, entry->unstored, entry->needs_reload, entry->message};
    for (const BeingStored& stored : being_stored) {
      if (stored.key == key) failure.unstored -= std::min(stored.count, failure.unstored);
    }
    return failure;
  }

  void mark_stored(Oid server, int64_t count) override {
    BeingStored& stored = being_stored.emplace_back(BeingStored{key_of(server), 0});
    check_host(pgsink_host_on_ending(finish_storing, &stored));
    stored.count = count;
  }
};

}  // namespace

SharedStatus& server_status() {
  static StatusInSharedMemory status;
  return status;
}

bool show_following(ServerKey key, Following kind) {
  SharedMemory::attach();
  const int pid = store().session().pid;
  const SharedMemory shared;
  if (kind == Following::InBackground && shared.follower(key, kind) != nullptr) return false;
  shared.own() = {.pid = pid, .key = key, .following = kind, .following_since = current_instant()};
  return true;
}

void host::show_progress(Oid server, const std::string& table, int64_t done,
                         std::optional<int64_t> estimated) {
  SharedMemory::attach();
  const PgsinkSession session = store().session();
  const SharedMemory shared;
  ProcessEntry& own = shared.own();
  own.pid = session.pid;
  own.key = {session.database, server};
  copy_text(table, own.table);
  own.rows_done = done;
  own.rows_estimated = estimated.value_or(-1);
}

void host::clear_progress() noexcept {
  if (SharedMemory::is_attached()) SharedMemory().own().table[0] = '\0';
}

}  // namespace pgsink
