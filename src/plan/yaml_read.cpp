// From text to a YamlNode, within limits.
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "plan/yaml.h"
#include "values/text.h"

namespace pgsink {
namespace {

using Form = YamlNode::Form;

constexpr size_t kDeepest = 32;
constexpr size_t kBytesPerNode = 8;  // what a node costs of the size limit, beside its text

constexpr std::string_view kNoBreakSpace = "\u00a0";
constexpr const char* kNoBreakHint =
    "The file has no-break spaces, as text from a web page does. Replace them by plain ones.";

Error syntax_error(int line, std::string_view problem, std::string hint) {
  return {sqlstate::kInvalidParameter,
          fmt::format("the config is not valid YAML: line {}: {}", line, problem), std::move(hint)};
}

Error too_large() {
  return {sqlstate::kProgramLimit,
          fmt::format("the config is larger than the limit of {} bytes", limits::kConfigBytes),
          "Shorten it. An alias counts as a copy of what it names."};
}

// Replaces each `<<` entry by the entries that it names and the map itself lacks.
void merge_keys(YamlNode& map) {
  std::vector<YamlNode> own;
  std::vector<YamlNode> sources;
  for (YamlNode& child : map.children) {
    if (child.key == "<<" && child.form == Form::List) {
      std::ranges::move(child.children, std::back_inserter(sources));
    } else {
      (child.key == "<<" ? sources : own).push_back(std::move(child));
    }
  }
  std::set<std::string> taken;
  for (const YamlNode& child : own) taken.insert(child.key);
  for (YamlNode& source : sources) {
    if (source.form != Form::Map) {
      throw syntax_error(source.line, "<< must name a map", "Write <<: *anchor.");
    }
    for (YamlNode& child : source.children) {
      if (taken.insert(child.key).second) own.push_back(std::move(child));
    }
  }
  map.children = std::move(own);
}

// yaml-cpp's own tree has no merge keys, and lets aliases form cycles and bombs.
class TreeBuilder : public YAML::EventHandler {
 public:
  YamlNode root;

  // At a stray comma yaml-cpp finds one empty document after another, for ever.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      throw syntax_error(mark.line + 1, "a comma stands outside any list", "Remove it.");
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.line = mark.line + 1}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (!is_clean_text(value)) {
      throw syntax_error(mark.line + 1, "the text is not valid UTF-8, or holds a NUL",
                         "Save the file as UTF-8.");
    }
    const bool bare = tag != "!" && !tag.ends_with(":str");
    // It looks like a blank, but would make a name match nothing.
    if (bare && value.find(kNoBreakSpace) != std::string::npos) {
      throw syntax_error(mark.line + 1, "a no-break space stands outside quotes", kNoBreakHint);
    }
    add({.form = Form::Scalar, .line = mark.line + 1, .text = value, .bare = bare}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw syntax_error(mark.line + 1, "an alias stands inside its own anchor", "Remove it.");
    }
    charge_tree(found->second, open_.size());
    YamlNode copy = found->second;
    copy.line = mark.line + 1;
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Form::List, mark, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Form::Map, mark, anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
    std::optional<YamlNode> key;
  };

  void charge(const YamlNode& node, size_t depth) {
    if (depth > kDeepest) {
      throw syntax_error(node.line, fmt::format("it nests more than {} deep", kDeepest),
                         "Check the indentation and the brackets.");
    }
    bytes_ += kBytesPerNode + node.key.size() + node.text.size();
    if (bytes_ > 4 * limits::kConfigBytes) throw too_large();
  }

  void charge_tree(const YamlNode& node, size_t depth) {
    charge(node, depth);
    for (const YamlNode& child : node.children) charge_tree(child, depth + 1);
  }

  void open(Form form, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({{.form = form, .line = mark.line + 1}, anchor});
    charge(open_.back().node, open_.size());
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (done.node.form == Form::Map) merge_keys(done.node);
    add(std::move(done.node), done.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    charge(node, open_.size());
    if (anchor != YAML::NullAnchor) {
      charge_tree(node, 0);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      set_root(std::move(node));
    } else if (open_.back().node.form == Form::List) {
      open_.back().node.children.push_back(std::move(node));
    } else {
      add_to_map(open_.back(), std::move(node));
    }
  }

  void set_root(YamlNode node) {
    if (node.form == Form::Null) return;
    if (root.form != Form::Null) {
      throw syntax_error(node.line, "a second document starts here",
                         "Keep one document: remove the --- before it, or check the indentation.");
    }
    root = std::move(node);
  }

  static void add_to_map(Open& map, YamlNode node) {
    if (map.key) {
      node.key = std::move(map.key->text);
      node.line = map.key->line;
      map.node.children.push_back(std::move(node));
      map.key.reset();
    } else if (node.form == Form::Scalar) {
      map.key = std::move(node);
    } else {
      throw syntax_error(node.line, "a key is missing, or is not text",
                         "Put quotes around text that holds {, [, a comma or a colon.");
    }
  }

  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  size_t bytes_ = 0;
  int document_start_ = -1;
};

}  // namespace

YamlNode read_yaml(std::string_view text) {
  if (text.size() > limits::kConfigBytes) throw too_large();
  std::string lines(text);
  // YAML lets a lone CR end a line, but yaml-cpp does not.
  if (lines.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');
  std::istringstream input(lines);
  TreeBuilder builder;
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const YAML::Exception& error) {
    const char* hint = text.find(kNoBreakSpace) != std::string_view::npos
                           ? kNoBreakHint
                           : "Indent with spaces, not tabs, and put quotes around values that hold "
                             "${...}, a colon or a #.";
    // What follows a colon is a piece of the input.
    throw syntax_error(error.mark.line + 1, error.msg.substr(0, error.msg.find(':')), hint);
  }
  return std::move(builder.root);
}

}  // namespace pgsink
