#include "run/cutover/defaults.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "sink/query.h"
#include "source/sqlite/sql_tokens.h"
#include "values/ascii.h"
#include "values/convert.h"

namespace pgsink::cutover {
namespace {

constexpr std::string_view kUtcNow = "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')";

// One of SQLite's ways to give the present, which is always in UTC.
struct Now {
  enum class Part { Date, Time, Both, UnixSeconds };

  std::vector<std::string_view> spellings;
  Part part;
  std::string_view pattern;  // for to_char()
};

const Now kNows[] = {
    {{"current_timestamp", "datetime()", "datetime('now')", "datetime(current_timestamp)"},
     Now::Part::Both,
     "YYYY-MM-DD HH24:MI:SS"},
    {{"strftime('%Y-%m-%d %H:%M:%f','now')"}, Now::Part::Both, "YYYY-MM-DD HH24:MI:SS.MS"},
    {{"strftime('%Y-%m-%dT%H:%M:%fZ','now')"}, Now::Part::Both, R"(YYYY-MM-DD"T"HH24:MI:SS.MS"Z")"},
    {{"strftime('%Y-%m-%dT%H:%M:%SZ','now')"}, Now::Part::Both, R"(YYYY-MM-DD"T"HH24:MI:SS"Z")"},
    {{"current_date", "date()", "date('now')"}, Now::Part::Date, "YYYY-MM-DD"},
    {{"current_time", "time()", "time('now')"}, Now::Part::Time, "HH24:MI:SS"},
    {{"unixepoch()", "unixepoch('now')", "strftime('%s','now')",
      "cast(strftime('%s','now')asinteger)", "cast(strftime('%s','now')asint)"},
     Now::Part::UnixSeconds},
};

// Without blanks, and in lower case but for formats.
std::string normal_spelling(const std::string& expression) {
  return join(sql_tokens(expression), "", [](const SqlToken& token) {
    return token.text.starts_with("'%") ? std::string(token.text) : ascii::lowered(token.text);
  });
}

std::optional<std::string> translate_now(const Now& now, Type form) {
  const bool is_instant = now.part == Now::Part::Both || now.part == Now::Part::UnixSeconds;
  const std::string today = fmt::format("{}::date", kUtcNow);
  if (form == Type::TimestampTz && is_instant) return "CURRENT_TIMESTAMP";
  if (form == Type::Timestamp && is_instant) return std::string(kUtcNow);
  if (now.part != Now::Part::Time && form == Type::Date) return today;
  if (now.part == Now::Part::Date && form == Type::Timestamp) return today;
  if (now.part == Now::Part::Date && form == Type::TimestampTz) {
    return "date_trunc('day', CURRENT_TIMESTAMP, 'UTC')";
  }
  if (now.part == Now::Part::UnixSeconds) {
    if (!is_integer(form) && form != Type::Float8 && form != Type::Numeric && form != Type::Text) {
      return std::nullopt;
    }
    return "floor(extract(epoch FROM CURRENT_TIMESTAMP))::bigint";
  }
  if (form != Type::Text) return std::nullopt;
  return fmt::format("to_char({}, {})", kUtcNow, quote_literal(now.pattern));
}

// The constant is converted like any replicated value, and PostgreSQL prints the result.
std::optional<std::string> translate_constant(const RawValue& value, const ColumnPlan& column,
                                              Type form) {
  Arena arena;
  const Converted converted = convert(value, form, arena, column.time_format);
  if (converted.outcome != Outcome::Clean) return std::nullopt;
  if (converted.is_null) return "NULL";
  std::string text;
  Query("SELECT $1::text").datum(type_oid(form), converted.datum).run([&](RowView row) {
    text = row.text(0);
  });
  return quote_literal(text);
}

}  // namespace

std::optional<std::string> translate_default(const ColumnDefault& source, const ColumnPlan& column,
                                             const ColumnType& type) {
  if (std::optional<RawValue> value = source.constant) {
    value->bytes = source.bytes;
    return translate_constant(*value, column, type.form());
  }
  const std::string spelling = normal_spelling(source.expression);
  for (const Now& now : kNows) {
    if (std::ranges::count(now.spellings, spelling) > 0) return translate_now(now, type.form());
  }
  return std::nullopt;
}

}  // namespace pgsink::cutover
