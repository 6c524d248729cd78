// In a UTF8 database, `a ILIKE b` is `lower(a) LIKE lower(b)`. The core cannot call lower(), so it
// is told what the collation's lower() does to each character.
#include "fdw/shim/fdw.h"

#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

// No character beyond the first two planes has a case.
static const pg_wchar kEndOfCased = 0x20000;

// Only these two, the dotted I and the Kelvin sign, turn into anything that an ASCII pattern can
// tell from the character itself.
static const char kTurnIntoAscii[] = "\u0130\n\u212A\n";

static char* to_lower(const char* text, Oid collation) {
  return str_tolower(text, strlen(text), collation);
}

static bool lowers_to(const char* text, Oid collation, const char* expected) {
  return strcmp(to_lower(text, collation), expected) == 0;
}

// Turkish has another lower case of I. Lithuanian has one that depends on the accent that follows,
// and ICU has one of the Greek sigma at the end of a word.
bool pgsink_can_ignore_case(Oid collation, Expr* pattern) {
  if (!lowers_to("ABCDEFGHIJKLMNOPQRSTUVWXYZ", collation, "abcdefghijklmnopqrstuvwxyz") ||
      !lowers_to("I\u0300", collation, "i\u0300")) {
    return false;
  }
  if (strstr(to_lower("A\u03A3", collation), "\u03C2") == NULL) return true;
  if (!IsA(pattern, Const) || castNode(Const, pattern)->constisnull) return false;
  const char* lowered =
      to_lower(TextDatumGetCString(castNode(Const, pattern)->constvalue), collation);
  return strstr(lowered, "\u03C2") == NULL && strstr(lowered, "\u03C3") == NULL;
}

// `characters` has one on each line.
static char* case_pairs_of(const char* characters, Oid collation) {
  StringInfoData pairs;
  initStringInfo(&pairs);
  for (const char* lowered = to_lower(characters, collation); characters[0] != '\0';) {
    const int length = (int)strcspn(characters, "\n") + 1;
    const int lowered_length = (int)strcspn(lowered, "\n") + 1;
    if (strncmp(characters, lowered, length) != 0) {
      appendBinaryStringInfo(&pairs, characters, length);
      appendBinaryStringInfo(&pairs, lowered, lowered_length);
    }
    characters += length;
    lowered += lowered_length;
  }
  return pairs.data;
}

// It takes some milliseconds, so the last result is kept.
static const char* all_case_pairs(Oid collation) {
  static Oid kept_collation = InvalidOid;
  static char* kept = NULL;
  if (collation == kept_collation) return pstrdup(kept);
  StringInfoData characters;
  initStringInfo(&characters);
  for (pg_wchar code = 0x80; code < kEndOfCased; ++code) {
    if (is_utf16_surrogate_first(code) || is_utf16_surrogate_second(code)) continue;
    unsigned char bytes[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
    appendStringInfoString(&characters, (const char*)unicode_to_utf8(code, bytes));
    appendStringInfoChar(&characters, '\n');
  }
  char* pairs = case_pairs_of(characters.data, collation);
  char* copy = MemoryContextStrdup(TopMemoryContext, pairs);
  if (kept != NULL) pfree(kept);
  kept = copy;
  kept_collation = collation;
  return pairs;
}

Datum pgsink_lower_pattern(Oid collation, Datum pattern, const char** case_pairs) {
  const char* lowered = to_lower(TextDatumGetCString(pattern), collation);
  *case_pairs =
      pg_is_ascii(lowered) ? case_pairs_of(kTurnIntoAscii, collation) : all_case_pairs(collation);
  return CStringGetTextDatum(lowered);
}
