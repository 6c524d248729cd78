#include "source/postgres/publication.h"

#include <fmt/core.h>

#include "base/quote.h"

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

bool Publication::set_tables(const std::vector<const SourceRelation*>& tables) const {
  const std::string alter = "ALTER PUBLICATION " + quote_name(name_);
  std::string statements;
  std::vector<const SourceRelation*> absent = tables;
  for (const Record& row : source_.query(fmt::format(
           "SELECT prrelid, prrelid::regclass FROM pg_publication_rel r JOIN pg_publication p"
           " ON p.oid = r.prpubid WHERE p.pubname = {}",
           quote_literal(name_)))) {
    if (std::erase_if(absent, [&](const auto* table) { return table->oid == row.oid(0); }) == 0) {
      statements += fmt::format("{} DROP TABLE ONLY {};", alter, row.text(1));
    }
  }
  for (const SourceRelation* table : absent) {
    statements += fmt::format("{} ADD TABLE {};", alter, table->alone());
  }
  if (!statements.empty()) source_.query(fmt::format("{} {}", kShortWait, statements));
  return !absent.empty();
}

}  // namespace pgsink::postgres
