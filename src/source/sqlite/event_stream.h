#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/worker.h"

namespace pgsink {

// Listens to Apiary's event stream on a thread, and reconnects for as long as it lives. An event
// is only a nudge, so its content is never parsed.
class EventStream {
 public:
  explicit EventStream(std::string socket);

  // Readable when there is news for one of the next two.
  int descriptor() const { return read_end_.get(); }
  // Whether an event has come since the last call.
  bool take_events();
  // Why the stream is unavailable, once for each outage.
  std::optional<std::string> take_outage();

 private:
  struct CloseMulti {
    void operator()(void* multi) const;
  };

  void listen();
  std::string listen_once();
  void signal() const;

  std::string socket_;
  Descriptor read_end_;
  Descriptor write_end_;
  std::unique_ptr<void, CloseMulti> multi_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> has_events_ = false;
  bool heard_events_ = false;  // on this connection; the thread's own
  std::mutex mutex_;
  std::optional<std::string> outage_;
  std::optional<Worker> worker_;
};

}  // namespace pgsink
