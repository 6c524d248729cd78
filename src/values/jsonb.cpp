#include "values/jsonb.h"

#include <algorithm>
#include <vector>

#include "values/number.h"
#include "values/stored_numeric.h"
#include "values/text.h"

// The layout is that of PostgreSQL's utils/jsonb.h: a container is a count, an entry for each
// child (keys first, then values), and the children's bytes.
namespace pgsink {
namespace {

using Kind = JsonNode::Kind;

constexpr size_t kWord = sizeof(uint32_t);
constexpr size_t kMaxBytes = 0x0FFFFFFF;
constexpr size_t kOffsetStride = 32;
constexpr uint32_t kHasOffset = 0x80000000;
constexpr uint32_t kScalarFlag = 0x10000000;
constexpr uint32_t kObjectFlag = 0x20000000;
constexpr uint32_t kArrayFlag = 0x40000000;

// JsonNode::Kind is in the order of the entry types, where both containers are the last.
uint32_t entry_type(Kind kind) { return static_cast<uint32_t>(std::min(kind, Kind::Array)) << 28; }

void print_string(std::string_view string, std::string& text) {
  const auto needs_escape = [](char c) {
    return c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' ';
  };
  text += '"';
  for (const char* start = string.begin();; ++start) {
    const char* special = std::find_if(start, string.end(), needs_escape);
    text.append(start, special);
    if ((start = special) == string.end()) break;
    const size_t escape = std::string_view("\b\f\n\r\t").find(*special);
    if (escape == std::string_view::npos) {
      append_json_character(text, *special);
    } else {
      text += {'\\', "bfnrt"[escape]};
    }
  }
  text += '"';
}

uint32_t word_at(std::string_view bytes, size_t index) {
  uint32_t word = 0;
  std::memcpy(&word, bytes.data() + index * kWord, kWord);
  return word;
}

size_t max_bytes(std::span<const JsonNode> nodes) {
  size_t bytes = kVarlenaHeader + kWord;
  for (const JsonNode& node : nodes) {
    // Its entry, padding and count, then its content.
    bytes += 3 * kWord + (node.kind == Kind::Number ? Decimal::max_numeric_bytes(node.text.size())
                                                    : node.text.size());
  }
  return bytes;
}

// Shorter keys first. Of equal keys the one written last comes first, as it is the one kept.
bool key_precedes(const JsonNode* a, const JsonNode* b) {
  if (a->text.size() != b->text.size()) return a->text.size() < b->text.size();
  const int order = a->text.compare(b->text);
  return order != 0 ? order < 0 : a > b;
}

class Writer {
 public:
  Writer(char* out, size_t nodes) : next_(out) { children_.reserve(nodes); }

  // Returns the end of what it wrote.
  char* write_root(const JsonNode& root) {
    if (root.kind == Kind::Array || root.kind == Kind::Object) {
      write(root);
    } else {
      children_.push_back(&root);
      write_children(kScalarFlag | kArrayFlag | 1, 0);
    }
    return next_;
  }

 private:
  void write(const JsonNode& node) {
    if (node.kind == Kind::String) {
      next_ += node.text.copy(next_, node.text.size());
    } else if (node.kind == Kind::Number) {
      pad();
      next_ += Decimal::parse(node.text)->write_numeric(next_);
    } else if (node.kind == Kind::Array) {
      write_array(node);
    } else if (node.kind == Kind::Object) {
      write_object(node);
    }
  }

  void write_array(const JsonNode& array) {
    const size_t first = children_.size();
    for (const JsonNode* child = &array + 1; child < &array + array.span; child += child->span) {
      children_.push_back(child);
    }
    write_children(kArrayFlag | static_cast<uint32_t>(children_.size() - first), first);
  }

  void write_object(const JsonNode& object) {
    const size_t first = children_.size();
    for (const JsonNode* key = &object + 1; key < &object + object.span; key += 1 + key[1].span) {
      children_.push_back(key);
    }
    const auto keys = children_.begin() + static_cast<ptrdiff_t>(first);
    std::sort(keys, children_.end(), key_precedes);
    const auto same_key = [](const JsonNode* a, const JsonNode* b) { return a->text == b->text; };
    children_.erase(std::unique(keys, children_.end(), same_key), children_.end());
    const size_t pairs = children_.size() - first;
    for (size_t i = 0; i < pairs; ++i) children_.push_back(children_[first + i] + 1);
    write_children(kObjectFlag | static_cast<uint32_t>(pairs), first);
  }

  // Writes a container of children_[first..], and takes them off that stack.
  void write_children(uint32_t header, size_t first) {
    const size_t count = children_.size() - first;
    pad();
    std::memcpy(next_, &header, kWord);
    char* const entries = next_ + kWord;
    char* const content = next_ = entries + count * kWord;
    for (size_t i = 0; i < count; ++i) {
      const JsonNode& child = *children_[first + i];
      const char* start = next_;
      write(child);
      const uint32_t extent = i % kOffsetStride == 0
                                  ? kHasOffset | static_cast<uint32_t>(next_ - content)
                                  : static_cast<uint32_t>(next_ - start);
      const uint32_t entry = entry_type(child.kind) | extent;
      std::memcpy(entries + i * kWord, &entry, kWord);
    }
    children_.resize(first);
  }

  void pad() {
    while (pointer_datum(next_) % kWord != 0) *next_++ = 0;
  }

  char* next_;
  std::vector<const JsonNode*> children_;  // of every container being written
};

}  // namespace

std::optional<Datum> jsonb_datum(std::span<const JsonNode> nodes, Arena& arena) {
  char* const jsonb = arena.allocate(max_bytes(nodes));
  char* const root = jsonb + kVarlenaHeader;
  const char* end = Writer(root, nodes.size()).write_root(nodes.front());
  const auto size = static_cast<size_t>(end - root);
  arena.shrink_last(jsonb, kVarlenaHeader + size);
  if (size > kMaxBytes) return std::nullopt;
  set_varlena_size(jsonb, size);
  return pointer_datum(jsonb);
}

JsonbValue::JsonbValue(Kind kind, std::string_view bytes) : kind_(kind), bytes_(bytes) {
  if (kind != Kind::Number && kind != Kind::Array) return;
  while (pointer_datum(bytes_.data()) % kWord != 0) bytes_.remove_prefix(1);
  if (kind == Kind::Array && (word_at(bytes_, 0) & kObjectFlag) != 0) kind_ = Kind::Object;
}

// Steps through a container's keys, if it has any, and then through its values.
class JsonbValue::Children {
 public:
  explicit Children(const JsonbValue& container)
      : bytes_(container.bytes_),
        content_(kWord * (1 + container.count() * (container.kind_ == Kind::Object ? 2 : 1))),
        end_(content_) {}

  Children& skip(size_t count) {
    for (; count > 0; --count) {
      entry_ = word_at(bytes_, ++passed_);
      end_ = (entry_ & kMaxBytes) + ((entry_ & kHasOffset) != 0 ? content_ : end_);
    }
    return *this;
  }

  JsonbValue next() {
    const size_t start = end_;
    skip(1);
    return {static_cast<Kind>((entry_ & ~kHasOffset) >> 28), bytes_.substr(start, end_ - start)};
  }

 private:
  std::string_view bytes_;
  size_t content_;
  size_t end_;
  size_t passed_ = 0;
  uint32_t entry_ = 0;
};

JsonbValue JsonbValue::root(Datum jsonb) {
  const JsonbValue container(Kind::Array, varlena_payload(jsonb));
  return (word_at(container.bytes_, 0) & kScalarFlag) != 0 ? Children(container).next() : container;
}

size_t JsonbValue::count() const { return word_at(bytes_, 0) & kMaxBytes; }

std::optional<JsonbValue> JsonbValue::member(std::string_view key) const {
  if (kind_ != Kind::Object) return std::nullopt;
  Children children(*this);
  for (size_t i = 0; i < count(); ++i) {
    if (children.next().bytes_ == key) return children.skip(count() - 1).next();
  }
  return std::nullopt;
}

std::optional<JsonbValue> JsonbValue::element(int64_t index) const {
  if (kind_ == Kind::Object) return std::nullopt;
  const int64_t size = kind_ == Kind::Array ? static_cast<int64_t>(count()) : 1;
  if (index < -size || index >= size) return std::nullopt;
  if (kind_ != Kind::Array) return *this;
  return Children(*this).skip(static_cast<size_t>(index < 0 ? index + size : index)).next();
}

void JsonbValue::print(std::string& text) const {
  if (kind_ == Kind::String) {
    print_string(bytes_, text);
  } else if (kind_ == Kind::Number) {
    StoredNumeric::read(bytes_.substr(kVarlenaHeader)).print(text);
  } else if (kind_ != Kind::Array && kind_ != Kind::Object) {
    text += kind_ == Kind::Null ? "null" : kind_ == Kind::True ? "true" : "false";
  } else {
    const bool is_object = kind_ == Kind::Object;
    Children keys(*this);
    Children values = Children(*this).skip(is_object ? count() : 0);
    text += is_object ? '{' : '[';
    for (size_t i = 0; i < count(); ++i) {
      if (i > 0) text += ", ";
      if (is_object) keys.next().print(text);
      values.next().print(is_object ? text += ": " : text);
    }
    text += is_object ? '}' : ']';
  }
}

}  // namespace pgsink
