#include "values/convert.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "values/json.h"
#include "values/text.h"

namespace pgsink {
namespace {

using namespace std::string_view_literals;

RawValue text(std::string_view bytes) { return RawValue::of_text(bytes); }
RawValue blob(std::string_view bytes) { return RawValue::of_blob(bytes); }
RawValue integer(int64_t value) { return RawValue::of_integer(value); }
RawValue real(double value) { return RawValue::of_real(value); }

// The outcome and the value in one string. Binary formats come as hex.
std::string show(const RawValue& value, Type type) {
  Arena arena;
  const Converted result = convert(value, type, arena);
  if (result.outcome == Outcome::Refused) return "refused";
  const std::string prefix = result.outcome == Outcome::Repaired ? "repaired " : "";
  if (result.is_null) return prefix + "NULL";
  switch (type) {
    case Type::Float4:
      return real_text(std::bit_cast<float>(static_cast<uint32_t>(result.datum)));
    case Type::Float8:
      return real_text(std::bit_cast<double>(result.datum));
    case Type::Text:
    case Type::JsonText:
      return prefix + std::string(varlena_payload(result.datum));
    case Type::Bytea:
    case Type::Numeric:
    case Type::Jsonb:
      return prefix + hex_text(varlena_payload(result.datum));
    case Type::Uuid:
      return hex_text({datum_pointer(result.datum), 16});
    default:
      return std::to_string(static_cast<int64_t>(result.datum));
  }
}

TEST(DeclaredType, GoesByWholeWords) {
  const std::pair<const char*, Type> cases[] = {
      {"INT UNSIGNED", Type::Int8},
      {"unsigned big int", Type::Int8},
      {"SIGNED LONG", Type::Int8},
      {"LONG VARCHAR", Type::Text},
      {"TEXT(8)", Type::Text},
      {"VARCHAR(9) BINARY", Type::Text},
      {"POINT", Type::Text},
      {"INTERVAL", Type::Text},
      {"int[]", Type::Text},
      {"", Type::Text},
      {"Double Precision", Type::Float8},
      {"DECIMAL(10,2)", Type::Numeric},
      {"TIMESTAMPTZ", Type::TimestampTz},
      {"datetime(6)", Type::TimestampTz},
      {"DATE", Type::Date},
      {"bool", Type::Bool},
      {"JSON", Type::Jsonb},
      {"LONGBLOB", Type::Bytea},
  };
  for (const auto& [declared, type] : cases) {
    EXPECT_EQ(type_name(type_for_declaration(declared)), type_name(type)) << declared;
    EXPECT_TRUE(type_for_oid(type_oid(type)) == type) << declared;
  }
}

TEST(Convert, IntegersAreNeverRoundedOrZeroed) {
  EXPECT_EQ(show(real(4), Type::Int8), "4");
  EXPECT_EQ(show(text(" -1.50e2 "), Type::Int8), "-150");
  EXPECT_EQ(show(text("-9223372036854775808"), Type::Int8), "-9223372036854775808");
  EXPECT_EQ(show(text(""), Type::Int8), "NULL");
  for (const RawValue& value : {real(4.75), real(0x1p63), real(HUGE_VAL), text("n/a"), text("1 2"),
                                text("9223372036854775808"), blob("1"), blob("")}) {
    EXPECT_EQ(show(value, Type::Int8), "refused") << describe(value);
  }
  EXPECT_EQ(show(integer(-32768), Type::Int2), "-32768");
  EXPECT_EQ(show(integer(32768), Type::Int2), "refused");
}

TEST(Convert, RealsKeepEveryDigit) {
  EXPECT_EQ(show(real(0.1 + 0.2), Type::Float8), "0.30000000000000004");
  EXPECT_EQ(show(text("-inf"), Type::Float8), "-Infinity");
  EXPECT_EQ(show(text("+.5"), Type::Float8), "0.5");
  EXPECT_EQ(show(text("1e999"), Type::Float8), "refused");
  EXPECT_EQ(show(integer((int64_t{1} << 53) + 1), Type::Float8), "refused");
  EXPECT_EQ(show(real(0.1), Type::Float4), real_text(0.1F));
  EXPECT_EQ(show(real(0.1 + 0.2), Type::Float4), "refused");
  EXPECT_EQ(show(real(1e300), Type::Float4), "refused");
}

TEST(Convert, BooleansTakeWordsButOnlyZeroAndOne) {
  EXPECT_EQ(show(text("Yes"), Type::Bool), "1");
  EXPECT_EQ(show(text("f"), Type::Bool), "0");
  EXPECT_EQ(show(integer(1), Type::Bool), "1");
  EXPECT_EQ(show(integer(2), Type::Bool), "refused");
  EXPECT_EQ(show(text("maybe"), Type::Bool), "refused");
}

TEST(Convert, AnythingReadsAsText) {
  EXPECT_EQ(show(integer(1709294400), Type::Text), "1709294400");
  EXPECT_EQ(show(real(2), Type::Text), "2.0");
  EXPECT_EQ(show(text(""), Type::Text), "");
  EXPECT_EQ(show(blob("né"), Type::Text), "né");
  EXPECT_EQ(show(blob("\0\xff"sv), Type::Text), "\\x00ff");
  EXPECT_EQ(show(text("ab\0cd"sv), Type::Text), "repaired ab\uFFFDcd");
  EXPECT_EQ(show(text("caf\xe9 au lait"), Type::Text), "repaired caf\uFFFD au lait");
  EXPECT_EQ(show(text("\xf0\x9f\x98|\xed\xa0\x80"), Type::Text),
            "repaired \uFFFD|\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(show(text("a\0"sv), Type::Bytea), "\\x6100");
}

TEST(Convert, ShortTextIsCheckedAtEveryPlace) {
  for (size_t size = 1; size < 110; ++size) {
    std::string plain(size, 0);
    std::iota(plain.begin(), plain.end(), 1);
    ASSERT_EQ(show(text(plain), Type::Text), plain);
    for (size_t at = 0; at < size; ++at) {
      for (const char bad : {'\0', '\x80', '\xff'}) {
        std::string spoilt = plain;
        spoilt[at] = bad;
        ASSERT_EQ(show(text(spoilt), Type::Text), "repaired " + repair_text(spoilt));
      }
    }
  }
}

TEST(Convert, ADateIsTheOneWritten) {
  EXPECT_EQ(show(text("2000-01-03"), Type::Date), "2");
  EXPECT_EQ(show(text("1999-12-31 00:00:00+09:00"), Type::Date), "-1");
  EXPECT_EQ(show(text("2000-01-03 10:00"), Type::Date), "refused");
  EXPECT_EQ(show(text("soon"), Type::Date), "repaired NULL");
  EXPECT_EQ(show(text("now"), Type::TimestampTz), "repaired NULL");
  EXPECT_EQ(show(text(""), Type::TimestampTz), "NULL");
}

TEST(Convert, UuidsComeFromTextOrSixteenBytes) {
  const std::string uuid = show(blob("0123456789abcdeJ"), Type::Uuid);
  EXPECT_EQ(uuid, "\\x3031323334353637383961626364654a");
  EXPECT_EQ(show(text("{30313233-3435-3637-3839-61626364654A}"), Type::Uuid), uuid);
  EXPECT_EQ(show(text("30313233-3435"), Type::Uuid), "refused");
  EXPECT_EQ(show(integer(7), Type::Uuid), "refused");
}

// The scenario tests compare numeric and jsonb with the server's own, byte for byte.
TEST(Convert, NumericKeepsItsScaleWithinLimits) {
  EXPECT_EQ(show(text("-12.50"), Type::Numeric), "\\x00a10c008813");
  EXPECT_EQ(show(real(12), Type::Numeric), show(integer(12), Type::Numeric));
  EXPECT_EQ(show(text("-0"), Type::Numeric), "\\x0080");
  EXPECT_EQ(show(text("1e131072"), Type::Numeric), "refused");
  EXPECT_EQ(show(text("1e-16384"), Type::Numeric), "refused");
}

TEST(Convert, JsonbSortsKeysAndKeepsTheLastDuplicate) {
  EXPECT_EQ(show(text(R"({"bb":1, "c":2, "bb":[3]})"), Type::Jsonb),
            show(text(R"({"c":2,"bb":[3]})"), Type::Jsonb));
}

TEST(Convert, TextThatIsNotJsonBecomesAString) {
  for (const char* bad :
       {"timeout", " ",        "01",   "1.",     "+1",       "1,2",       "1],[2",
        "[1,]",    "[1",       "[1]]", "{}{}",   R"({"a"})", R"({"a":})", "nul",
        "truex",   "1e999999", "NaN",  "[NaNa]", R"("\x")",  "\"\t\"",    R"(C:\u0000)"}) {
    EXPECT_EQ(show(text(bad), Type::JsonText), json_string(bad)) << bad;
  }
  EXPECT_EQ(show(text(" [1e400, null] "), Type::JsonText), " [1e400, null] ");
  EXPECT_EQ(show(text("\uFEFF{}"), Type::JsonText), "{}");
}

// As written by jsonb() in SQLite 3.53.
TEST(Convert, SqlitesBinaryJsonIsDecoded) {
  EXPECT_EQ(show(blob("\x4C\x17"
                      "a\x13"
                      "1"),
                 Type::JsonText),
            R"({"a":1})");
  EXPECT_EQ(show(blob("\x6C\x1Ak\x3A"
                      "a\"b"),
                 Type::JsonText),
            R"({"k":"a\"b"})");
  EXPECT_EQ(
      show(blob("\xCB\x1F\0\x01\x02\x75-1.50e3\x48é\\n\x0C\xC7\x0Ctwelve bytes"sv), Type::JsonText),
      R"([null,true,false,-1.50e3,"é\n",{},"twelve bytes"])");
  EXPECT_EQ(show(blob(R"({"a":12})"), Type::JsonText), R"({"a":12})");
  EXPECT_EQ(show(blob("\xCB\x1F"), Type::JsonText), "refused");
}

// As written by jsonb() for JSON5.
TEST(Convert, BinaryJsonFromJson5IsWhatSqlitePrints) {
  const auto element = [](int kind, std::string_view payload) {
    return show(
        blob(std::string{static_cast<char>(0xC0 | kind), static_cast<char>(payload.size())}.append(
            payload)),
        Type::JsonText);
  };
  EXPECT_EQ(element(4, "-0x10"), "-16");
  EXPECT_EQ(element(4, "0x10000000000000000"), "9.0e999");
  EXPECT_EQ(element(6, "-.5"), "-0.5");
  EXPECT_EQ(element(6, "5.e1"), "5.0e1");
  EXPECT_EQ(element(9, R"(x","b":"y)"), R"("x\",\"b\":\"y")");
  EXPECT_EQ(element(9, "\\x41\\'\\v\t\\\r\nb\\n"), R"("\u0041'\u000b\u0009b\n")");
  EXPECT_EQ(element(9, "a\\"), "refused");
}

TEST(Convert, WhatLibrariesPassOffAsJsonIsRepaired) {
  EXPECT_EQ(show(text(R"({"NaN":NaN,"b":[-Infinity,"\"NaN"]})"), Type::JsonText),
            R"(repaired {"NaN":"NaN","b":["-Infinity","\"NaN"]})");
  EXPECT_EQ(show(text(R"(["\ud83d","\ude00\ud83d\ude00"])"), Type::JsonText),
            R"(repaired ["\ufffd","\ufffd\ud83d\ude00"])");
}

TEST(Convert, NulInJsonIsRepaired) {
  EXPECT_EQ(show(text(R"(["a\u0000b"])"), Type::JsonText), R"(repaired ["a\ufffdb"])");
  EXPECT_EQ(show(text(R"(["a\\u0000"])"), Type::JsonText), R"(["a\\u0000"])");
  EXPECT_EQ(show(text("\"a\0\""sv), Type::JsonText), "repaired \"a\uFFFD\"");
}

TEST(Convert, JsonNestedTooDeeplyArrivesAsAString) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_EQ(show(text(nested(kJsonDepth)), Type::JsonText), nested(kJsonDepth));
  const std::string deep = nested(1'000'000);
  EXPECT_TRUE(show(text(deep), Type::JsonText) == "repaired " + json_string(deep));
}

TEST(Describe, CutsBetweenCharacters) {
  const std::string start(59, 'a');
  EXPECT_EQ(describe(text(start + "é and more")), "'" + start + "...'");
  EXPECT_EQ(describe(blob("\x01")), "'\\x01'");
}

}  // namespace
}  // namespace pgsink
