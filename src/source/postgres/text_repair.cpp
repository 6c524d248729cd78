#include "source/postgres/text_repair.h"

#include <fmt/core.h>

#include <algorithm>

#include "rows/key.h"
#include "rows/row_data.h"
#include "sink/settlement.h"
#include "sink/store.h"
#include "values/text.h"

namespace pgsink::postgres {
namespace {

std::string repair_key(std::string_view bytes) {
  constexpr size_t kLongestCharacter = 4;
  std::string text;
  while (!bytes.empty()) {
    size_t length = 1;
    while (length <= kLongestCharacter && !is_utf8(bytes.substr(0, length))) ++length;
    if (length <= kLongestCharacter) {
      text += bytes.substr(0, length);
    } else {
      const auto byte = static_cast<uint8_t>(bytes[0]);
      text +=
          {'\xEF', static_cast<char>(0x9C | byte >> 6), static_cast<char>(0x80 | (byte & 0x3F))};
      length = 1;
    }
    bytes.remove_prefix(length);
  }
  return text;
}

}  // namespace

std::string_view valid_text(const CapturedTable& captured, size_t cell, std::string_view text,
                            Arena& arena) {
  if (!captured.source.has_unchecked_text || is_utf8(text)) return text;
  const bool is_key = captured.source.is_key(captured.reads[cell].attribute);
  return copy_to_arena(is_key ? repair_key(text) : repair_text(text), arena);
}

Quarantine& RepairLog::quarantine() {
  return quarantine_ ? *quarantine_ : quarantine_.emplace(target_, table_.plan().name);
}

std::string RepairLog::key_of(const Cells& cells, int64_t rowid) const {
  std::string key;
  if (captured_.is_keyless()) append_key_part(key, RawValue::of_integer(rowid));
  for (const std::string& name : captured_.source.key) {
    append_key_part(key, RawValue::of_text(cells[captured_.cell_of(name)].bytes));
  }
  return key;
}

void RepairLog::describe(const Cells& cells, Note& note) const {
  const auto is_invalid = [](const Cell& cell) {
    return cell.form == Cell::Form::Text && !is_utf8(cell.bytes);
  };
  if (std::ranges::none_of(cells, is_invalid)) return;
  const std::vector<ColumnPlan>& columns = table_.plan().columns;
  std::vector<RawValue> values(columns.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].origin != ColumnPlan::Origin::Source) continue;
    const Cell& cell = cells[captured_.cell_of(columns[column].source_name)];
    if (cell.form == Cell::Form::Text) values[column] = RawValue::of_text(cell.bytes);
    if (note.problem.empty() && is_invalid(cell)) {
      note.problem = fmt::format("column {}: invalid UTF-8 was replaced", columns[column].name);
    }
  }
  auto [object, hex_columns] = row_data(table_.plan(), values, !store().session().utf8);
  note.row_data = std::move(object);
  note.hex_columns = std::move(hex_columns);
}

void RepairLog::note(const Cells& cells, int64_t rowid, size_t row, Presence presence) {
  if (!captured_.source.has_unchecked_text) return;
  Note note{row, presence};
  if (presence == Presence::Selected) describe(cells, note);
  // The bad byte may still be in a TOAST value that this change has left alone.
  const bool is_clean = note.problem.empty();
  if (is_clean && (is_partial(cells) || (notes_.empty() && !quarantine().had_entries()))) return;
  notes_[key_of(cells, rowid)] = std::move(note);
}

void RepairLog::record(const Batch& batch, bool is_stream) {
  if (notes_.empty()) return;
  Batch noted({});
  std::vector<Verdict> verdicts;
  for (const auto& [key, note] : notes_) {
    const bool is_filtered = batch.facts[note.row].presence == Presence::FilteredOut;
    RowFacts& facts = noted.facts.emplace_back();
    facts.key = key;
    facts.presence = is_filtered ? Presence::FilteredOut : note.presence;
    facts.outcome = note.problem.empty() ? Outcome::Clean : Outcome::Repaired;
    facts.problem = note.problem;
    facts.row_data = note.row_data;
    facts.hex_columns = note.hex_columns;
    verdicts.push_back({.exists = !is_filtered});
  }
  Tally tally;
  Settlement(table_, quarantine()).settle(noted, verdicts, Round::Last, tally);
  repaired_ += tally.repaired;
  notes_.clear();
  if (is_stream) quarantine_.reset();
}

void RepairLog::forget_other_rows() {
  if (captured_.source.has_unchecked_text) quarantine().drop_unclaimed(table_);
}

}  // namespace pgsink::postgres
