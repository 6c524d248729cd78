#include "values/time.h"

#include <gtest/gtest.h>

namespace pgsink {
namespace {

std::string read(const RawValue& value) {
  const auto instant = instant_of(value);
  return instant ? format_rfc3339(*instant) : "no time";
}

std::string read(std::string_view text) { return read(RawValue::of_text(text)); }

TEST(Time, EverySpellingGivesTheSameInstant) {
  for (const char* text : {
           "2026-11-16 20:01:00.25",
           "2026-11-16T20:01:00.25Z",
           "2026-11-16t20:01:00,250z",
           "2026-11-16 16:01:00.25-04:00",
           "2026-11-16 16:01:00.25 -04:00",
           "2026-11-17 01:31:00.25+0530",
           "2026-11-16 22:01:00.25+02",
           "2026-11-16 20:01:00.25 UTC",
           "2026-11-16 20:01:00.25 +0000 UTC",
           "2026-11-16 16:01:00.25 -0400 -04 m=+301.17",
           "2026-11-16 21:01:00.25 +0100 CET m=-0.5",
           "2026-11-16 21:01:00.25+01:00 m=+3",
           "2026/11/16 20:01:00.25",
           " 2026-11-16 20:01:00.250000999\r\n",
       }) {
    EXPECT_EQ(read(text), "2026-11-16T20:01:00.25Z") << text;
  }
}

TEST(Time, WhatLanguagesPrintIsRead) {
  for (const char* text : {
           "Fri Mar 01 2024 13:00:00 GMT+0100 (Central European Standard Time)",  // JavaScript
           "Fri, 01 Mar 2024 12:00:00 GMT",
           "Fri, 1 Mar 2024 04:00:00 PST",  // RFC 2822
           "1 Mar 2024 17:30 +0530",
           "Friday, 01-Mar-2024 12:00:00 UTC",  // PHP
           "Fri Mar  1 12:00:00 2024",          // C
           "Fri Mar 1 07:00:00 2024 -0500",     // git
           "Fri Mar 01 13:00:00 CET 2024",      // Java
           "Mar 1, 2024, 12:00:00\u202FPM",
           "2024-03-01T13:00+01:00[Europe/Paris]",
           "2024-03-01T12:00Z[UTC]",
           "March 1, 2024 at 1:00:00 PM GMT+1",  // Swift
           "Fri Mar 01 05:00:00 -0700 2024",     // Ruby and Go
           "Fri, 01 Mar 2024 17:30:00.000000000 IST +05:30",
           "2024-03-01 9:00:00.0 -03:00:00",  // Rust
           "2024-03-01 12:00:00 AM -12:00",
           "/Date(1709294400000+0100)/",  // .NET
           "\"2024-03-01T12:00:00.000Z\"",
           "20240301T120000Z",
           "2024:03:01 12:00:00",
           "2024/3/1 12:00",
           "01/Mar/2024:12:00:00 +0000",
       }) {
    EXPECT_EQ(read(text), "2024-03-01T12:00:00Z") << text;
  }
  EXPECT_EQ(read("Fri Mar 01 2024"), "2024-03-01T00:00:00Z");
}

TEST(Time, SecondsAndClockMayBeLeftOut) {
  EXPECT_EQ(read("2024-02-29"), "2024-02-29T00:00:00Z");
  EXPECT_EQ(read("2024-02-29 10:30"), "2024-02-29T10:30:00Z");
  EXPECT_EQ(read("2024-02-29T10:30-01:00"), "2024-02-29T11:30:00Z");
  EXPECT_EQ(read("2024-02-29 24:00:00"), "2024-03-01T00:00:00Z");
  EXPECT_EQ(read("0001-01-01 00:00:00+00:00"), "0001-01-01T00:00:00Z");
}

TEST(Time, NothingIsGuessed) {
  for (const char* text : {"",
                           "now",
                           "infinity",
                           "0000-00-00 00:00:00",
                           "2023-02-29",
                           "2024-13-01",
                           "2024-3-1",
                           "01/03/2024",
                           "2024-03-01 25:00",
                           "2024-03-01 24:00:01",
                           "2024-03-01 12:00:00.",
                           "2024-03-01 12:00:00 IST",
                           "2024-03-01 13:00:00 PM",
                           "2024-03-01 12:00:00+00 BC",
                           "2024-03-01 12:00:00+24:00",
                           "2024-03-01x",
                           "Sat, 01 Mar 2024",
                           "1 Mar 24",
                           "March 2024",
                           "Mar 1 2 2024",
                           "Feb 30 2024",
                           "Fri Mar 01 12:00:00 CST 2024",
                           "2024-03-01T12:00[Europe/Paris]",
                           "2024-03-01 12:00 or so",
                           "12:00",

                           "/Date(9000000000000000000)/",
                           "20240301120000"}) {
    EXPECT_EQ(read(text), "no time") << text;
  }
}

TEST(Time, ANumberIsReadByItsMagnitude) {
  EXPECT_EQ(read(RawValue::of_integer(0)), "1970-01-01T00:00:00Z");
  EXPECT_EQ(read(RawValue::of_integer(-86400)), "1969-12-31T00:00:00Z");
  EXPECT_EQ(read(RawValue::of_real(2460371.25)), "2024-03-01T18:00:00Z");
  EXPECT_EQ(read(RawValue::of_integer(1709294400)), "2024-03-01T12:00:00Z");
  EXPECT_EQ(read(RawValue::of_real(1709294400.123)), "2024-03-01T12:00:00.123Z");
  EXPECT_EQ(read(RawValue::of_integer(1709294400123)), "2024-03-01T12:00:00.123Z");
  EXPECT_EQ(read(RawValue::of_integer(1709294400123456)), "2024-03-01T12:00:00.123456Z");
  EXPECT_EQ(read(RawValue::of_integer(1709294400123456999)), "2024-03-01T12:00:00.123456Z");
  EXPECT_EQ(read("1709294400"), "2024-03-01T12:00:00Z");
  EXPECT_EQ(read(RawValue::of_integer(20240301120000)), "no time");
  EXPECT_EQ(read(RawValue::of_real(1e300)), "no time");
}

TEST(Time, MillisecondsAreCutNotRounded) {
  EXPECT_EQ(format_milliseconds(-1), "1999-12-31 23:59:59.999");
}

}  // namespace
}  // namespace pgsink
