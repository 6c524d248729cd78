#include "source/sqlite/file_set/target_record.h"

#include <fmt/core.h>

#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "sink/digest_table.h"

namespace pgsink {
namespace {

const RecordStore::Series kSeries = {"", "file set"};

// Two servers may share an instance name.
int64_t id_of(const Target& target) {
  return static_cast<int64_t>(hash_bytes(target.server().name()));
}

uint64_t hash_of_table(const Target& target, const std::string& name) {
  const std::optional<Relation> table = target.find(name);
  if (!table) return 0;
  std::string facts;
  append_bytes(facts, table->storage);
  append_bytes(facts,
               table->query(fmt::format("SELECT FROM {} LIMIT 1", table->name)).once().finds_row());
  for (const Relation::Column& column : table->columns) {
    append_sized(facts, column.name);
    append_bytes(facts, column.number);
    append_bytes(facts, column.type.oid());
  }
  return hash_bytes(facts);
}

uint64_t hash_of_options(const Target& target) {
  std::string facts = target.server().identity();
  append_bytes(facts, target.tables.value().storage + target.quarantine.value().storage);
  for (const auto& [name, value] : target.server().options) {
    append_sized(facts, name);
    append_sized(facts, value);
  }
  return hash_bytes(facts);
}

}  // namespace

TargetRecord::TargetRecord(const Target& target) {
  for (auto& record : DigestTable(target).read(kSeries, id_of(target), id_of(target), 1)) {
    stored_ = std::move(record.bytes);
    std::string_view bytes = stored_;
    options_ = take_bytes<uint64_t>(bytes);
    has_retention = take_varint(bytes) != 0;
    while (!bytes.empty()) {
      const std::string name(take_sized(bytes));
      tables_[name] = take_bytes<uint64_t>(bytes);
    }
  }
}

std::string TargetRecord::pack() const {
  std::string bytes;
  append_bytes(bytes, options_);
  append_varint(bytes, has_retention ? 1 : 0);
  for (const auto& [name, hash] : tables_) {
    append_sized(bytes, name);
    append_bytes(bytes, hash);
  }
  return bytes;
}

bool TargetRecord::renew(const Target& target) {
  const std::string before = pack();
  const uint64_t options = hash_of_options(target);
  if (std::exchange(options_, options) != options) has_retention = false;
  for (auto& [name, hash] : tables_) hash = hash_of_table(target, name);
  return pack() == before;
}

void TargetRecord::add_table(const Target& target, const std::string& name) {
  if (!tables_.contains(name)) tables_[name] = hash_of_table(target, name);
}

void TargetRecord::store(const Target& target) {
  std::string bytes = pack();
  if (bytes == stored_) return;
  stored_ = std::move(bytes);
  DigestTable digests(target);
  digests.write(kSeries, {{id_of(target), stored_}});
  digests.flush();
}

}  // namespace pgsink
