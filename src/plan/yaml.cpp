#include "plan/yaml.h"

#include <algorithm>

#include "plan/source_schema.h"
#include "plan/spelling.h"
#include "values/text.h"

namespace pgsink {
namespace {

using Form = YamlNode::Form;

YamlNode::Typed yaml_number(std::string text) {
  if (text.starts_with('+')) text.erase(0, 1);
  if (text.find_first_of("-.0123456789") != 0) return {};
  std::erase(text, '_');
  std::optional<int64_t> integer;
  if (text.starts_with("0x")) {
    integer = ascii::parse_number<int64_t>(std::string_view(text).substr(2), 16);
  } else if (text == "0" || !text.starts_with('0')) {  // 007 is a name, not seven in octal
    integer = ascii::parse_number<int64_t>(text);
  }
  if (integer) return *integer;
  if (text.find_first_of(".eE") == std::string::npos) return {};
  if (const auto real = ascii::parse_number<double>(text)) return *real;
  return {};
}

class Writer {
 public:
  std::string out;

  void write(const YamlNode& node, size_t depth) {
    if (node.form == Form::Null) {
      out += "null";
    } else if (node.form == Form::Scalar) {
      out += node.typed().index() == 0 ? json_string(node.text) : node.text;
    } else {
      write_children(node, depth);
    }
  }

 private:
  void write_children(const YamlNode& node, size_t depth) {
    const bool is_map = node.form == Form::Map;
    out += is_map ? '{' : '[';
    for (const YamlNode& child : node.children) {
      const bool is_first = &child == &node.children.front();
      if (!is_first) out += ',';
      if (child.line > line_) {
        out.append(static_cast<size_t>(child.line - line_), '\n').append(2 * depth, ' ');
        line_ = child.line;
      } else if (!is_first) {
        out += ' ';
      }
      if (is_map) out += json_string(child.key) + ": ";
      write(child, depth + 1);
    }
    out += is_map ? '}' : ']';
  }

  int line_ = 1;
};

}  // namespace

YamlNode::Typed YamlNode::typed() const {
  if (form != Form::Scalar || !bare) return {};
  if (same_name(text, "true")) return true;
  if (same_name(text, "false")) return false;
  return yaml_number(text);
}

bool YamlNode::has_key(std::string_view name) const { return same_name(trim(key), name); }

YamlNode* YamlNode::find(std::string_view name) {
  const auto found =
      std::ranges::find_if(children, [&](const YamlNode& child) { return child.has_key(name); });
  return found == children.end() ? nullptr : &*found;
}

std::string write_yaml(const YamlNode& root) {
  Writer writer;
  writer.write(root, 0);
  return std::move(writer.out);
}

}  // namespace pgsink
