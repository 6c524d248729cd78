#include "source/postgres/publication.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "source/postgres/requirements.h"
#include "source/postgres/retry.h"

namespace pgsink::postgres {
namespace {

// Queued behind a long lock, our DDL would hold up the source's own.
constexpr std::string_view kShortWait =
    "SELECT set_config('lock_timeout', '10s', true)"
    " WHERE current_setting('lock_timeout')::interval NOT BETWEEN '1ms' AND '10s';";

}  // namespace

// to_jsonb reads the columns that only later versions have.
uint32_t Publication::oid_if_complete() const {
  const std::vector<Record> found = source_.query(fmt::format(R"(
SELECT oid FROM pg_publication p
WHERE pubname = {} AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot
  AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's'
  AND NOT EXISTS (SELECT FROM pg_publication_rel r, to_jsonb(r) j
                  WHERE prpubid = p.oid AND num_nonnulls(j ->> 'prqual', j ->> 'prattrs') > 0))",
                                                              quote_literal(name_)));
  return found.empty() ? 0 : found[0].oid(0);
}

void Publication::create() const {
  source_.query(fmt::format(
      "DROP PUBLICATION IF EXISTS {0}; CREATE PUBLICATION {0} WITH (publish_via_partition_root{1})",
      quote_name(name_),
      source_.version() >= kFirstToPublishGeneratedColumns ? ", publish_generated_columns = stored"
                                                           : ""));
}

void Publication::set_tables(const std::vector<SourceRelation*>& tables) const {
  std::vector<SourceRelation*> absent = tables;
  // Each removal commits at once, since a published table without a replica identity refuses
  // updates.
  for (const Record& row : source_.query(fmt::format(
           "SELECT prrelid, prrelid::regclass FROM pg_publication_rel r JOIN pg_publication p"
           " ON p.oid = r.prpubid WHERE p.pubname = {}",
           quote_literal(name_)))) {
    if (std::erase_if(absent, [&](const auto* table) { return table->oid == row.oid(0); }) == 0) {
      alter("DROP TABLE ONLY " + row.text(1), row.text(1));
    }
  }
  if (absent.empty()) return;
  std::vector<std::string> names;
  for (const SourceRelation* table : absent) names.push_back(table->name);
  // Until it commits, the lock that this takes keeps the tables as they are.
  source_.query("BEGIN");
  try {
    alter("ADD TABLE " + join(absent, ", ", [](const auto* table) { return table->alone(); }),
          names[0]);
    const std::vector<SourceRelation> added = reflect(source_, names, name_);
    for (SourceRelation* table : absent) {
      const auto now = std::ranges::find(added, table->oid, &SourceRelation::oid);
      Findings ignored;
      if (now == added.end() || !check_table(source_, *now, ignored)) throw OutOfDate(table->name);
      table->membership = now->membership;
    }
  } catch (const OutOfDate&) {
    source_.query("ROLLBACK");
    throw;
  }
  source_.query("COMMIT");
}

void Publication::remove(const SourceRelation& table) const {
  alter("DROP TABLE ONLY " + table.quoted, table.name);
}

void Publication::alter(const std::string& action, const std::string& table) const {
  altered_if_it_fails(table, [&] {
    source_.query(fmt::format("{} ALTER PUBLICATION {} {}", kShortWait, quote_name(name_), action));
  });
}

}  // namespace pgsink::postgres
