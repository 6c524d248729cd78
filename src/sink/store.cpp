#include "sink/store.h"

#include "sink/relation.h"

namespace pgsink {
namespace {

Store* process_store = nullptr;
thread_local Store* thread_store = nullptr;

}  // namespace

void Store::create_index(const Relation& relation, std::span<const SourceIndex::Part> /*columns*/,
                         const std::string& sql) {
  relation.query(sql).once().run();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a remote store keeps them.
void Store::send(const SqlStatement& statement, Receiver receiver, Counted counted) {
  const uint64_t count = run(statement, receiver);
  if (counted) counted(count);
}

void use_store(Store& chosen) { process_store = &chosen; }

Store& store() { return thread_store != nullptr ? *thread_store : *process_store; }

ThreadStore::ThreadStore(Store& chosen) { thread_store = &chosen; }

ThreadStore::~ThreadStore() { thread_store = nullptr; }

}  // namespace pgsink
