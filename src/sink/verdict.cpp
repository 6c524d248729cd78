#include "sink/verdict.h"

namespace pgsink {

bool Verdict::is_wrongly_marked(const RowFacts& facts, Deletes deletes) const {
  if (!exists) return false;
  return facts.presence == Presence::Selected ? marked : deletes == Deletes::Mark && !marked;
}

void Verdict::decide(const RowFacts& facts, Deletes deletes, std::optional<size_t> deleted_at) {
  const bool selected = facts.presence == Presence::Selected;
  const bool refused = facts.outcome == Outcome::Refused;
  if (is_wrongly_marked(facts, deletes)) differing.push_back(deleted_at.value());

  if (!exists) {
    if (selected && !refused) write = Write::Insert;
  } else if (!selected && deletes == Deletes::Mirror) {
    write = Write::Delete;
  } else if (!differing.empty() && !(selected && refused)) {
    write = Write::Update;
  }
}

void Verdict::count(const RowFacts& facts, Deletes deletes, Tally& tally) const {
  const bool selected = facts.presence == Presence::Selected;
  if (selected) ++tally.source_rows;
  if (selected && !exists) {
    ++tally.missing;
  } else if (!selected && (write == Write::Delete || is_wrongly_marked(facts, deletes))) {
    ++tally.extra;
  } else if (write == Write::Update || (exists && facts.outcome == Outcome::Refused)) {
    ++tally.different;
  }
}

}  // namespace pgsink
