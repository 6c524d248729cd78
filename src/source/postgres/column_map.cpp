#include "source/postgres/column_map.h"

#include <fmt/core.h>

#include <algorithm>

namespace pgsink::postgres {

namespace {

// Where several servers share the copy, a new column may have taken the dropped one's over.
bool is_kept(const Attribute& column, const CapturedTable& captured, const Relation* copy) {
  if (column.history.target_number == 0 || copy == nullptr || captured.is_keyless()) return false;
  const auto kept =
      std::ranges::find(copy->columns, column.history.target_number, &Relation::Column::number);
  return kept != copy->columns.end() &&
         std::ranges::count(captured.plan.columns, kept->name, &ColumnPlan::name) == 0;
}

}  // namespace

WasExcluded::WasExcluded(const CapturedTable& captured, const Attribute& column,
                         const std::string& earlier)
    : Error(sqlstate::kNotInPrerequisiteState,
            fmt::format(R"(column "{}" of {} was the excluded column "{}")", column.name,
                        captured.source.name, earlier),
            "Add its new name to exclude_columns."),
      entry({captured.source.oid, column.number}, earlier) {}

std::optional<ColumnMap> ColumnMap::make(const CapturedTable& captured, const Layout& layout,
                                         Lsn commit, const Relation* copy) {
  const auto placements = match_layout(captured.source, layout, commit);
  if (!placements) return std::nullopt;
  ColumnMap map(captured, layout.columns.size());
  // Both are in the order of the columns' numbers.
  auto placement = placements->begin();
  for (const CapturedTable::Read& read : captured.reads) {
    while (placement->column->number != read.attribute.number) ++placement;
    if (!map.add_read(*placement, layout)) return std::nullopt;
  }
  for (const Placement& other : *placements) {
    if (is_kept(*other.column, captured, copy)) map.add_dropped(other, *placements, layout);
  }
  // The flags of a partitioned table say nothing of its partitions.
  if (!captured.source.is_partitioned() && !map.identifies_rows(layout)) return std::nullopt;
  return map;
}

bool ColumnMap::add_read(const Placement& placement, const Layout& layout) {
  const Attribute& column = *placement.column;
  const bool is_key = captured_->source.is_key(column);
  if (!placement.is_certain() || placement.fields.empty()) {
    if (!placement.is_certain()) doubts_.emplace_back(fields_.size(), placement.fields);
    fields_.push_back(width_);
    // A value that is in doubt is fetched by its row's key.
    return !is_key && (placement.is_certain() || !captured_->is_keyless());
  }
  const std::string& name = layout.columns[placement.fields[0]].name;
  if (name != column.name && captured_->excludes(name)) throw WasExcluded(*captured_, column, name);
  if (is_key) key_.push_back(name);
  fields_.push_back(placement.fields[0]);
  return true;
}

// A dropped column's value cannot be fetched from the source. So if several fields could hold it,
// the name decides, unless another column may have had that name or the field may be excluded.
void ColumnMap::add_dropped(const Placement& placement, const std::vector<Placement>& all,
                            const Layout& layout) {
  const Attribute& column = *placement.column;
  for (const size_t field : placement.fields) {
    const Layout::Column& sent = layout.columns[field];
    const auto is_rival = [&](const Placement& other) {
      const Attribute& rival = *other.column;
      return &other != &placement && std::ranges::count(other.fields, field) > 0 &&
             (rival.name == sent.name || captured_->excludes(rival));
    };
    const bool is_its =
        placement.is_certain() || (sent.name == column.name && std::ranges::none_of(all, is_rival));
    if (is_its && sent.type == column.type && sent.typmod == column.typmod &&
        !captured_->excludes(sent.name) && !captured_->excludes(column)) {
      fields_.push_back(field);
      return dropped_.push_back(&column);
    }
  }
}

bool ColumnMap::identifies_rows(const Layout& layout) const {
  return std::ranges::all_of(layout.columns, [&](const Layout::Column& sent) {
    return sent.identifies ||
           (!captured_->is_keyless() && std::ranges::count(key_, sent.name) == 0);
  });
}

void ColumnMap::project(const Cells& sent, Cells& cells) const {
  cells.clear();
  if (sent.empty()) return;
  if (sent.size() != width_) throw malformed("a row of a wrong width");
  for (const size_t field : fields_) cells.push_back(field < width_ ? sent[field] : Cell());
}

std::vector<size_t> ColumnMap::cells_in_doubt(const Cells& sent) const {
  std::vector<size_t> cells;
  const auto has_value = [&](size_t field) { return sent[field].form != Cell::Form::Null; };
  for (const auto& [cell, fields] : doubts_) {
    if (std::ranges::any_of(fields, has_value)) cells.push_back(cell);
  }
  return cells;
}

}  // namespace pgsink::postgres
