#pragma once

#include <cstdint>
#include <string_view>

namespace pgsink {

enum class Storage : uint8_t { Null, Integer, Real, Text, Blob };

// A value as SQLite stores it, whatever its column declares. Does not own its bytes.
struct RawValue {
  Storage storage = Storage::Null;
  int64_t integer = 0;
  double real = 0;
  std::string_view bytes;  // Text (meant to be UTF-8, unchecked) or Blob

  bool is_number() const { return storage == Storage::Integer || storage == Storage::Real; }

  static RawValue of_integer(int64_t value) { return {Storage::Integer, value}; }
  static RawValue of_real(double value) { return {Storage::Real, 0, value}; }
  static RawValue of_text(std::string_view text) { return {Storage::Text, 0, 0, text}; }
  static RawValue of_blob(std::string_view blob) { return {Storage::Blob, 0, 0, blob}; }
};

}  // namespace pgsink
