#include "rows/row_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/join.h"
#include "base/limits.h"
#include "values/text.h"

namespace pgsink {
namespace {

bool needs_hex(const RawValue& value, bool ascii_only) {
  if (value.storage != Storage::Text) return value.storage == Storage::Blob;
  const auto beyond_ascii = [](char c) { return static_cast<unsigned char>(c) > 127; };
  return !is_clean_text(value.bytes) ||
         (ascii_only && std::ranges::any_of(value.bytes, beyond_ascii));
}

}  // namespace

std::string plain_text(const RawValue& value, bool ascii_only) {
  if (value.storage == Storage::Null) return "null";
  if (value.is_number()) return number_text(value);
  return needs_hex(value, ascii_only) ? hex_text(value.bytes) : std::string(value.bytes);
}

std::string json_value(const RawValue& value, bool ascii_only) {
  const bool bare = value.storage == Storage::Null || value.storage == Storage::Integer ||
                    (value.storage == Storage::Real && std::isfinite(value.real));
  std::string text = plain_text(value, ascii_only);
  return bare ? text : json_string(text);
}

RowData row_data(const TablePlan& plan, std::span<const RawValue> values, bool ascii_only) {
  std::vector<std::string> members;
  std::vector<std::string> hex_columns;
  size_t room = limits::kQuarantinedBytes;
  for (size_t i = 0; i < plan.columns.size(); ++i) {
    const ColumnPlan& column = plan.columns[i];
    if (column.source_name.empty()) continue;
    const std::string name = json_string(column.name);
    const size_t size = values[i].bytes.size();
    if (size > room) {
      members.push_back(fmt::format("{}:{{\"bytes_left_out\":{}}}", name, size));
      continue;
    }
    room -= size;
    members.push_back(name + ":" + json_value(values[i], ascii_only));
    if (needs_hex(values[i], ascii_only)) hex_columns.push_back(name);
  }
  return {"{" + join(members, ",") + "}", "[" + join(hex_columns, ",") + "]"};
}

}  // namespace pgsink
