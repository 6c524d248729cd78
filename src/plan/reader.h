#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"
#include "plan/mistakes.h"
#include "plan/spelling.h"
#include "plan/yaml.h"

namespace pgsink {

// One value of a config, and the list that its mistakes go to. A wrong value is noted and read as
// absent, so that one reading finds every mistake. Messages repeat no value unless asked to.
class Setting {
 public:
  struct Field {
    std::string_view name;
    std::function<void(const Setting&)> read;
  };

  Setting(const YamlNode& node, Findings& findings, std::string path = {})
      : node_(&node), findings_(&findings), path_(std::move(path)) {}

  const YamlNode& node() const { return *node_; }
  bool is(YamlNode::Form form) const { return node_->form == form; }
  Place place() const { return {node_->line, path_}; }
  void fail(std::string_view problem, std::string_view hint,
            Severity severity = Severity::Error) const;

  // Fails with `problem`, if there is one, and for a name that has other than the usual characters.
  void require_identifier(std::string_view name, std::optional<std::string_view> problem) const;

  std::optional<std::string> text() const;
  std::optional<bool> flag() const;
  // An index into `choices`. `what` completes "unknown …".
  std::optional<size_t> choice(std::string_view what, Choices choices) const;

  // The members of a list. Anything else is a list of itself.
  std::vector<Setting> items() const;
  // The members of a map whose keys the user chooses.
  std::vector<Setting> entries() const;
  // Hands each member of a map to its field, in any letter case. Null members count as absent.
  void fields(const std::vector<Field>& known, Severity if_unknown = Severity::Error) const;

 private:
  const YamlNode* node_;
  Findings* findings_;
  std::string path_;
};

}  // namespace pgsink
