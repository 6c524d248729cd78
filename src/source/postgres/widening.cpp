#include "source/postgres/widening.h"

#include <algorithm>

namespace pgsink::postgres {
namespace {

// PostgreSQL's own OIDs, which never change.
enum : Oid {
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kJson = 114,
  kCidr = 650,
  kFloat4 = 700,
  kFloat8 = 701,
  kInet = 869,
  kChar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kInterval = 1186,
  kTimeTz = 1266,
  kBit = 1560,
  kVarbit = 1562,
  kNumeric = 1700,
  kJsonb = 3802,
};

constexpr std::pair<Oid, Oid> kArrayElements[] = {
    {1016, kInt8},      {1005, kInt2},        {1007, kInt4},     {1009, kText},   {199, kJson},
    {651, kCidr},       {1021, kFloat4},      {1022, kFloat8},   {1041, kInet},   {1014, kChar},
    {1015, kVarchar},   {1182, kDate},        {1183, kTime},     {1270, kTimeTz}, {1561, kBit},
    {1115, kTimestamp}, {1185, kTimestampTz}, {1187, kInterval}, {1563, kVarbit}, {1231, kNumeric},
    {3807, kJsonb}};

// From the first type to the second, if that has no typmod.
constexpr std::pair<Oid, Oid> kFaithfulCasts[] = {
    {kInt2, kFloat4},   {kInt2, kFloat8},    {kInt4, kFloat8},
    {kFloat4, kFloat8}, {kDate, kTimestamp}, {kTimestamp, kTimestampTz},
    {kJson, kJsonb},    {kCidr, kInet},      {kDate, kTimestampTz}};

constexpr int32_t kTypmodHeader = 4;

struct Scalar {
  explicit Scalar(const ColumnType& type)
      : oid(type.description().base_oid), typmod(type.description().base_typmod) {
    const auto* array = std::ranges::find(kArrayElements, oid, &std::pair<Oid, Oid>::first);
    is_array = array != std::end(kArrayElements);
    if (is_array) oid = array->second;
  }

  bool is_among(std::initializer_list<Oid> oids) const { return std::ranges::count(oids, oid) > 0; }
  bool is_unlimited() const { return typmod < 0; }
  bool is_unlimited_text() const { return is_among({kText, kVarchar}) && is_unlimited(); }

  // Of an integer, or a numeric with a typmod.
  int scale() const {
    return oid == kNumeric ? (((typmod - kTypmodHeader) & 0x7ff) ^ 0x400) - 0x400 : 0;
  }
  int whole_digits() const {
    if (oid == kNumeric) return ((typmod - kTypmodHeader) >> 16) - scale();
    return oid == kInt2 ? 5 : oid == kInt4 ? 10 : 19;
  }

  Oid oid;
  int32_t typmod;
  bool is_array;
};

bool holds_number(const Scalar& wide, const Scalar& narrow) {
  if (wide.oid == kNumeric && wide.is_unlimited()) return true;
  if (narrow.oid == kNumeric && (wide.oid != kNumeric || narrow.is_unlimited())) return false;
  return wide.whole_digits() >= narrow.whole_digits() && wide.scale() >= narrow.scale();
}

bool holds_scalar(const Scalar& wide, const Scalar& narrow) {
  const auto both = [&](std::initializer_list<Oid> oids) {
    return wide.is_among(oids) && narrow.is_among(oids);
  };
  const bool is_as_long =
      wide.is_unlimited() || (!narrow.is_unlimited() && wide.typmod >= narrow.typmod);
  if (both({kInt2, kInt4, kInt8, kNumeric})) return holds_number(wide, narrow);
  if (both({kText, kVarchar, kChar})) return is_as_long && (wide.oid != kChar || both({kChar}));
  if (wide.oid == kVarbit && both({kBit, kVarbit})) return is_as_long;
  if (wide.oid != narrow.oid) return false;
  if (wide.is_among({kTime, kTimeTz, kTimestamp, kTimestampTz})) {
    constexpr int32_t kMicroseconds = 6;
    return is_as_long || wide.typmod == kMicroseconds;
  }
  return wide.is_unlimited() || wide.typmod == narrow.typmod;
}

}  // namespace

bool holds(const ColumnType& wide, const ColumnType& narrow) {
  const Scalar to(wide);
  const Scalar from(narrow);
  return to.is_array == from.is_array && holds_scalar(to, from);
}

bool widens_to(const ColumnType& narrow, const ColumnType& wide) {
  const Scalar to(wide);
  const Scalar from(narrow);
  if (holds(wide, narrow) || (to.is_unlimited_text() && !to.is_array)) return true;
  const std::pair cast(from.oid, to.oid);
  return to.is_array == from.is_array &&
         (to.is_unlimited_text() ||
          (to.is_unlimited() && std::ranges::count(kFaithfulCasts, cast) > 0));
}

}  // namespace pgsink::postgres
