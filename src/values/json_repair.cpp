#include "values/json_repair.h"

#include "values/ascii.h"

namespace pgsink {
namespace {

constexpr size_t kEscapeBytes = 6;

// The code of the \uXXXX at the start of `text`, or -1.
int escaped_code(std::string_view text) {
  if (!text.starts_with("\\u") || text.size() < kEscapeBytes) return -1;
  const auto code = ascii::parse_number<uint16_t>(text.substr(2, 4), 16);
  return code ? *code : -1;
}

bool is_high_surrogate(int code) { return code >= 0xD800 && code < 0xDC00; }
bool is_low_surrogate(int code) { return code >= 0xDC00 && code < 0xE000; }

class Repair {
 public:
  explicit Repair(std::string_view json) : rest_(json) {}

  std::optional<RepairedJson> run() {
    const bool nests = rest_.find_first_of("[{") != std::string_view::npos;
    for (bool in_string = false; !rest_.empty();) {
      if (in_string && rest_.front() == '\\') {
        add_escape();
      } else if (in_string || !nests || !quote_special_number()) {
        in_string ^= rest_.front() == '"';
        copy(1);
      }
    }
    if (problem_ == nullptr) return std::nullopt;
    return RepairedJson{std::move(text_), problem_};
  }

 private:
  void add_escape() {
    const int code = escaped_code(rest_);
    if (is_high_surrogate(code) && is_low_surrogate(escaped_code(rest_.substr(kEscapeBytes)))) {
      copy(2 * kEscapeBytes);
    } else if (code == 0 || is_high_surrogate(code) || is_low_surrogate(code)) {
      text_ += "\\ufffd";
      rest_.remove_prefix(kEscapeBytes);
      problem_ = code == 0 ? "holds \\u0000" : "holds half of a surrogate pair";
    } else {
      copy(2);
    }
  }

  // They become what to_jsonb() makes of them, which casts back to a number.
  bool quote_special_number() {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!rest_.starts_with(word)) continue;
      text_ += '"';
      copy(word.size());
      text_ += '"';
      problem_ = "holds NaN or Infinity";
      return true;
    }
    return false;
  }

  void copy(size_t bytes) {
    const std::string_view part = rest_.substr(0, bytes);
    text_ += part;
    rest_.remove_prefix(part.size());
  }

  std::string_view rest_;
  std::string text_;
  const char* problem_ = nullptr;
};

}  // namespace

std::optional<RepairedJson> repair_json(std::string_view json) { return Repair(json).run(); }

}  // namespace pgsink
