#include "values/json.h"

#include <simdjson.h>

#include <memory>
#include <string>
#include <vector>

#include "values/ascii.h"
#include "values/number.h"

namespace pgsink {
namespace {

namespace ondemand = simdjson::ondemand;
using Kind = JsonNode::Kind;
using Status = JsonDocument::Status;

// The parser needs several times the text's size, which is not worth keeping past this.
constexpr size_t kKeptBytes = size_t{256} << 10;

bool is_json_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

// JSON is stricter than numeric: no "+1", "01", ".5" or "1.".
bool is_json_number(std::string_view token) {
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  const auto digit_at = [digits](size_t i) {
    return i < digits.size() && ascii::is_digit(digits[i]);
  };
  const size_t point = digits.find('.');
  return digit_at(0) && !(digits[0] == '0' && digit_at(1)) &&
         (point == std::string_view::npos || digit_at(point + 1)) && Decimal::parse(token);
}

// Uses simdjson's On-Demand API, because its DOM turns numbers into doubles. On-Demand validates
// only what is read, so every value is read.
class Parser {
 public:
  Status parse(std::string_view text) {
    // In brackets, a lone scalar needs no case of its own.
    padded_.assign("[").append(text).append("]");
    const size_t length = padded_.size();
    padded_.append(simdjson::SIMDJSON_PADDING, ' ');
    nodes_.clear();
    failure_ = Status::Invalid;

    ondemand::document document;
    ondemand::array brackets;
    const auto error = parser_.iterate(padded_.data(), length, padded_.size()).get(document);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    if (error || document.get_array().get(brackets) || !add_elements(brackets, 0)) return failure_;
    const bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    const bool one_value = !nodes_.empty() && nodes_.front().span == nodes_.size();
    return at_end && one_value ? Status::Parsed : Status::Invalid;
  }

  std::span<const JsonNode> nodes() const { return nodes_; }
  bool is_large() const { return padded_.size() > kKeptBytes; }

 private:
  bool add_value(ondemand::value value, size_t depth) {
    ondemand::json_type type{};
    if (value.type().get(type)) return false;
    const bool nests = type == ondemand::json_type::array || type == ondemand::json_type::object;
    if (nodes_.size() >= kJsonValues || (nests && depth >= kJsonDepth)) {
      failure_ = Status::TooComplex;
      return false;
    }
    if (nests) return add_container(value, type == ondemand::json_type::array, depth + 1);
    if (type == ondemand::json_type::string) return add_string(value.get_string());
    return add_token(value.raw_json_token());
  }

  bool add_container(ondemand::value value, bool is_array, size_t depth) {
    const size_t start = nodes_.size();
    add_node(is_array ? Kind::Array : Kind::Object, {});
    ondemand::array array;
    ondemand::object object;
    const bool added = is_array ? !value.get_array().get(array) && add_elements(array, depth)
                                : !value.get_object().get(object) && add_members(object, depth);
    nodes_[start].span = static_cast<uint32_t>(nodes_.size() - start);
    return added;
  }

  bool add_elements(ondemand::array array, size_t depth) {
    for (auto element : array) {
      if (element.error() || !add_value(element.value_unsafe(), depth)) return false;
    }
    return true;
  }

  bool add_members(ondemand::object object, size_t depth) {
    for (auto member : object) {
      if (!add_string(member.unescaped_key())) return false;
      if (!add_value(member.value_unsafe().value(), depth)) return false;
    }
    return true;
  }

  bool add_string(simdjson::simdjson_result<std::string_view> text) {
    if (text.error()) return false;
    add_node(Kind::String, text.value_unsafe());
    return true;
  }

  bool add_token(std::string_view token) {
    while (!token.empty() && is_json_space(token.back())) token.remove_suffix(1);
    const Kind kind = token == "true"    ? Kind::True
                      : token == "false" ? Kind::False
                      : token == "null"  ? Kind::Null
                                         : Kind::Number;
    add_node(kind, token);
    return kind != Kind::Number || is_json_number(token);
  }

  // In place, since a copy of what was just written stalls the processor.
  void add_node(Kind kind, std::string_view text) {
    JsonNode& node = nodes_.emplace_back();
    node.kind = kind;
    node.text = text;
  }

  ondemand::parser parser_;
  std::string padded_;
  std::vector<JsonNode> nodes_;
  Status failure_ = Status::Invalid;
};

thread_local std::unique_ptr<Parser> thread_parser;

}  // namespace

JsonDocument::JsonDocument(std::string_view text) {
  if (!thread_parser) thread_parser = std::make_unique<Parser>();
  status_ = thread_parser->parse(text);
  nodes_ = thread_parser->nodes();
}

JsonDocument::~JsonDocument() {
  if (thread_parser->is_large()) thread_parser.reset();
}

}  // namespace pgsink
