#include "store/remote/jsonb_text.h"

#include <algorithm>
#include <utility>

#include "store/remote/numeric.h"
#include "values/json.h"
#include "values/text.h"

// Reads the layout that values/jsonb.cpp writes.
namespace pgsink::remote {
namespace {

using Kind = JsonNode::Kind;

constexpr size_t kWord = sizeof(uint32_t);
constexpr uint32_t kCountBits = 0x0FFFFFFF;
constexpr uint32_t kHasOffset = 0x80000000;
constexpr uint32_t kScalarFlag = 0x10000000;
constexpr uint32_t kObjectFlag = 0x20000000;

uint32_t word_at(const char* place) {
  uint32_t word = 0;
  std::memcpy(&word, place, kWord);
  return word;
}

// Steps through the children of a container.
class Children {
 public:
  Children(const char* entries, size_t count)
      : entry_(entries), content_(entries + count * kWord) {}

  std::pair<Kind, std::string_view> next() {
    const uint32_t entry = word_at(entry_);
    entry_ += kWord;
    const auto kind = static_cast<Kind>(entry >> 28 & 7);
    const bool is_aligned = kind == Kind::Number || kind == Kind::Array;
    const size_t start = is_aligned ? (end_ + kWord - 1) / kWord * kWord : end_;
    end_ = (entry & kCountBits) + ((entry & kHasOffset) != 0 ? 0 : end_);
    return {kind, {content_ + start, end_ - start}};
  }

 private:
  const char* entry_;
  const char* content_;
  size_t end_ = 0;
};

void append_string(std::string& out, std::string_view text) {
  const auto needs_escape = [](char c) {
    return c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
  };
  out += '"';
  while (!text.empty()) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    out.append(text.data(), plain);
    if (plain == text.size()) break;
    append_json_character(out, text[plain]);
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

void append_container(std::string& out, const char* container);

void append_child(std::string& out, Children& children) {
  const auto [kind, bytes] = children.next();
  if (kind == Kind::String) {
    append_string(out, bytes);
  } else if (kind == Kind::Number) {
    Numeric::from_stored(bytes.substr(kVarlenaHeader)).append_text(out);
  } else if (kind == Kind::Array) {
    append_container(out, bytes.data());
  } else {
    out += kind == Kind::Null ? "null" : kind == Kind::True ? "true" : "false";
  }
}

void append_container(std::string& out, const char* container) {
  const uint32_t header = word_at(container);
  const size_t count = header & kCountBits;
  const bool is_object = (header & kObjectFlag) != 0;
  Children keys(container + kWord, is_object ? 2 * count : count);
  Children values = keys;
  if ((header & kScalarFlag) != 0) return append_child(out, values);
  for (size_t n = 0; is_object && n < count; ++n) values.next();
  out += is_object ? '{' : '[';
  for (size_t n = 0; n < count; ++n) {
    if (n > 0) out += ',';
    if (is_object) {
      append_child(out, keys);
      out += ':';
    }
    append_child(out, values);
  }
  out += is_object ? '}' : ']';
}

}  // namespace

void append_jsonb_text(std::string& out, Datum jsonb) {
  append_container(out, varlena_payload(jsonb).data());
}

}  // namespace pgsink::remote
