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

// The oldest failure that is not its server's last is added to the next one, which keeps the count.
void make_room(const SharedMemory& shared) {
  const std::span<FailureEntry> failures = shared->failures.used();
  for (auto entry = failures.begin(); entry != failures.end(); ++entry) {
    const auto next = std::ranges::find(entry + 1, failures.end(), entry->key, &FailureEntry::key);
    if (next == failures.end()) continue;
    next->count += entry->count;
    return shared->failures.erase(&*entry);
  }
  shared->failures.erase(failures.data());
}

// Lowers the count of `failure` by as much of `stored` as it can.
template <typename AnyFailure>
void deduct(AnyFailure& failure, int64_t& stored) {
  const int64_t part = std::min(failure.count, stored);
  failure.count -= part;
  stored -= part;
}

void finish_storing(void* context, bool aborted) {
  auto* stored = static_cast<BeingStored*>(context);
  if (!aborted) {
    const SharedMemory shared;
    const std::span<FailureEntry> failures = shared->failures.used();
    for (FailureEntry& entry : failures) {
      if (entry.key == stored->key) deduct(entry, stored->count);
    }
    const auto is_stored = [](const FailureEntry& entry) { return entry.count == 0; };
    shared->failures.size -=
        failures.end() - std::remove_if(failures.begin(), failures.end(), is_stored);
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

  void add_failure(Oid server, const Failure& failure) noexcept override {
    // No pass on a standby could ever clear it, and its target is as current as the primary's.
    if (!SharedMemory::is_attached() || pgsink_host_is_standby()) return;
    const ServerKey key = key_of(server);
    const SharedMemory shared;
    if (shared->failures.is_full()) make_room(shared);
    FailureEntry& entry = shared->failures.entries[shared->failures.size++];
    entry = {key, failure.started_at, failure.at, failure.count, failure.needs_reload};
    copy_text(failure.message, entry.message);
  }

  std::vector<Failure> unstored_failures(Oid server) override {
    open();
    const ServerKey key = key_of(server);
    int64_t stored = 0;
    for (const BeingStored& part : being_stored) stored += part.key == key ? part.count : 0;
    std::vector<Failure> failures;
    const SharedMemory shared;
    for (const FailureEntry& entry : shared->failures.used()) {
      if (entry.key != key) continue;
      Failure failure{entry.started_at, entry.at, entry.message, entry.needs_reload, entry.count};
      deduct(failure, stored);
      if (failure.count > 0) failures.push_back(std::move(failure));
    }
    return failures;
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
