#include "store/server/server_runtime.h"

#include <algorithm>
#include <thread>

#include "store/server/boundary.h"
#include "store/server/shared_memory.h"
#include "store/server/shim/durability.h"
#include "store/server/shim/shared_memory.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

// A follower that has just left holds its worker slot for a moment longer.
constexpr auto kPatienceForSlot = 500ms;

PgsinkAssignment assignment_for(const Server& server) {
  PgsinkAssignment assignment = {store().session().database, server.owner, server.oid};
  copy_text(server.name(), assignment.name);
  return assignment;
}

void wake_followers(void* /*context*/, bool aborted) {
  if (aborted) return;
  const Oid database = store().session().database;
  const SharedMemory shared;
  for (const ProcessEntry& process : shared.processes()) {
    if (process.following != Following::No && process.key.database == database) {
      pgsink_host_wake(process.pid);
    }
  }
}

class ServerRuntime : public Runtime {
 public:
  void transaction(const Body& body) override {
    Callback callback(body);
    callback.check(pgsink_host_transaction(decltype(callback)::call, &callback));
  }

  bool wait(const std::vector<int>& descriptors, Clock::time_point until) override {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
    bool signalled = false;
    check_host(pgsink_host_wait(descriptors.data(), static_cast<int>(descriptors.size()),
                                std::max<long>(left.count(), 0), &signalled));
    return signalled;
  }

  void show_activity(bool busy, const std::string& line) override {
    check_host(pgsink_host_show_activity(busy, line.c_str()));
  }

  bool start_follower(const Server& server) override {
    SharedMemory::attach();
    const PgsinkAssignment assignment = assignment_for(server);
    const Clock::time_point deadline = Clock::now() + kPatienceForSlot;
    for (bool started = false;; std::this_thread::sleep_for(10ms)) {
      check_host(pgsink_host_start_follower(&assignment, &started));
      if (started || Clock::now() >= deadline) return started;
    }
  }

  bool queue_follower(const Server& server) override {
    SharedMemory::attach();
    const PgsinkAssignment assignment = assignment_for(server);
    const SharedMemory shared;
    auto& queue = shared->followers_to_start;
    if (shared->launcher_pid == 0 || queue.is_full()) return false;
    queue.entries[queue.size++] = assignment;
    pgsink_host_wake(shared->launcher_pid);
    return true;
  }

  void wake_followers_at_commit() override {
    SharedMemory::attach();
    check_host(pgsink_host_on_ending(wake_followers, nullptr));
  }

  void ask_to_give_way(const Server& server) override {
    SharedMemory::attach();
    const ServerKey key = key_of(server.oid);
    // The lock keeps the process from ending, so the pid cannot be another's.
    const SharedMemory shared;
    if (ProcessEntry* follower = shared.follower(key, Following::InBackground)) {
      follower->asked_to_give_way = true;
      pgsink_host_cancel(follower->pid);
    }
  }

  bool was_asked_to_give_way() override {
    return std::exchange(SharedMemory().own().asked_to_give_way, false);
  }
};

}  // namespace

Runtime& server_runtime() {
  static ServerRuntime backend;
  return backend;
}

}  // namespace pgsink

using pgsink::SharedMemory;

bool pgsink_core_is_following(int pid) {
  const SharedMemory shared;
  return std::ranges::any_of(shared.processes(), [&](const pgsink::ProcessEntry& process) {
    return process.pid == pid && process.following != pgsink::Following::No;
  });
}

bool pgsink_core_become_launcher(int pid, PgsinkError* error) {
  return pgsink::enter_core(error, [&] {
    SharedMemory::attach();
    SharedMemory()->launcher_pid = pid;
  });
}

bool pgsink_core_next_queued_follower(PgsinkAssignment* assignment) {
  const SharedMemory shared;
  auto& queue = shared->followers_to_start;
  while (queue.size > 0) {
    *assignment = queue.entries[--queue.size];
    const pgsink::ServerKey key = {assignment->database, assignment->server};
    if (shared.follower(key, pgsink::Following::InBackground) == nullptr) return true;
  }
  return false;
}
