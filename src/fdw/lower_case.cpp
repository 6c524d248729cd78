#include "fdw/lower_case.h"

#include <bit>
#include <cstdint>
#include <cstring>

namespace pgsink::scan {
namespace {

constexpr size_t kKeptBytes = size_t{1} << 20;

using Block = signed char __attribute__((vector_size(16)));

// Returns whether every byte was ASCII. `lowered` has room for one block more.
bool lower_ascii(std::string_view text, char* lowered) {
  Block beyond_ascii{};
  for (size_t at = 0; at < text.size(); at += sizeof(Block)) {
    Block block{};
    if (at + sizeof block <= text.size()) {
      std::memcpy(&block, text.data() + at, sizeof block);
    } else {
      std::memcpy(&block, text.data() + at, text.size() - at);
    }
    beyond_ascii |= block < 0;
    block |= (block >= 'A') & (block <= 'Z') & ('a' - 'A');
    std::memcpy(lowered + at, &block, sizeof block);
  }
  return std::bit_cast<__int128>(beyond_ascii) == 0;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size() + 1);
  return line;
}

}  // namespace

LowerCase::LowerCase(std::string_view pairs) {
  while (!pairs.empty()) {
    const std::string_view character = take_line(pairs);
    lowered_.emplace(character, take_line(pairs));
    first_bytes_.set(static_cast<uint8_t>(character.front()));
  }
}

std::string_view LowerCase::of(std::string_view text) const {
  thread_local std::string buffer;
  if (buffer.size() < text.size() + sizeof(Block) || buffer.size() > text.size() + kKeptBytes) {
    buffer = std::string(text.size() + sizeof(Block), '\0');
  }
  const bool is_ascii = lower_ascii(text, buffer.data());
  const std::string_view lowered(buffer.data(), text.size());
  if (is_ascii) return lowered;

  std::string replaced;
  size_t done = 0;
  for (size_t at = 0; at < lowered.size(); ++at) {
    const auto byte = static_cast<uint8_t>(lowered[at]);
    if (!first_bytes_[byte]) continue;
    const auto found = lowered_.find(lowered.substr(at, std::countl_one(byte)));
    if (found == lowered_.end()) continue;
    replaced.append(lowered.substr(done, at - done)).append(found->second);
    done = at + found->first.size();
  }
  if (done == 0) return lowered;
  return buffer = std::move(replaced.append(lowered.substr(done)));
}

}  // namespace pgsink::scan
