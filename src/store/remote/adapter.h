#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "sink/table.h"
#include "store/remote/types.h"

namespace pgsink::remote {

// Does Store::adapt(), which only the server can do for most types, a batch of values at a time.
class Adapter {
 public:
  explicit Adapter(Types& types) : types_(types) {}

  void expect(const TargetTable& table, const Rows& rows);
  Datum adapt(const PgsinkType& type, bool from_text, Datum value, bool is_null);
  void forget();

 private:
  // A value as it goes in, in the binary format. It is empty for NULL.
  using Input = std::string;
  struct Answer {
    Datum value = 0;
    bool is_whole = true;  // nothing was rounded or cut off
  };
  using Answers = std::unordered_map<Input, Answer>;

  void ask(const PgsinkType& type, bool from_text, std::span<const std::optional<Datum>> values);
  void ask_halves(const PgsinkType& type, bool from_text,
                  std::span<const std::optional<Datum>> values);
  std::string statement(const PgsinkType& type, bool from_text);

  Types& types_;
  std::map<std::pair<Oid, int32_t>, Answers> answers_;  // by type and typmod
  Arena arena_;
};

}  // namespace pgsink::remote
