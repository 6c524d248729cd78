#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/call.h"
#include "cli/connection.h"
#include "cli/job.h"
#include "source/request.h"

namespace pgsink::cli {

// One of the extension's SQL functions, which this program has too.
struct Function {
  const char* name;
  api::Function* body;
  // The select list that makes the server format the result as `body` does.
  const char* columns = "*";
};

// NULL, a value, or a list of names.
struct Argument {
  std::optional<std::string> value;
  std::optional<std::vector<std::string>> names;
};

inline Argument flag(bool value) { return {value ? "t" : "f"}; }
inline Argument tables_of(const Job& job) { return {.names = job.tables}; }

// Who runs a job's passes: the extension in the server, or this process over its connection.
class Way {
 public:
  enum class Ending { Commit, Rollback };

  virtual ~Way() = default;

  // "in the server", or "direct" and why.
  virtual std::string description() const = 0;

  // Runs the body in a transaction in which the job's server exists and matches the config.
  virtual void with_server(Ending ending, const Body& body) = 0;
  // Outside with_server(), this has a transaction of its own.
  virtual Rows call(const Function& function, const std::vector<Argument>& arguments) = 0;
  // Makes the job's tables current, and returns how many rows that changed.
  virtual int64_t pass(Depth depth) = 0;
  // Records in the target that a backfill or sync has failed, so that its status shows it.
  virtual void record_failure(const Error& error) = 0;

  // Follows until it is interrupted, which throws. It returns if the way must be chosen again.
  virtual void follow(bool verbose, const NoticeHandler& on_notice) = 0;
  // Any thread may call this, but only one at a time.
  virtual std::string metrics() = 0;
};

inline Way::Ending commit_unless(bool is_dry_run) {
  return is_dry_run ? Way::Ending::Rollback : Way::Ending::Commit;
}

// Every command says this last, so that the lines before it are the same in both ways.
inline std::string way_taken(const Way& way) { return "way: " + way.description(); }

enum class Purpose { Work, Watch };

// The job must outlive the result.
std::unique_ptr<Way> choose_way(const Job& job, Purpose purpose = Purpose::Work);

}  // namespace pgsink::cli
