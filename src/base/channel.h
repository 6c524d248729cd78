#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

namespace pgsink {

// A queue between threads. It has no bound of its own: pass a fixed set of buffers back and forth
// through two of them.
template <typename Item>
class Channel {
 public:
  void push(Item item) {
    {
      const std::lock_guard lock(mutex_);
      items_.push_back(std::move(item));
    }
    changed_.notify_one();
  }

  // Waits for an item. Nothing once the channel is closed and empty.
  std::optional<Item> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    Item item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

  bool is_empty() {
    const std::lock_guard lock(mutex_);
    return items_.empty();
  }

  void close() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  bool closed_ = false;
};

// Lets a consumer stop waiting however the producer ends.
template <typename Item>
class ClosedOnExit {
 public:
  explicit ClosedOnExit(Channel<Item>& channel) : channel_(channel) {}
  ~ClosedOnExit() { channel_.close(); }
  ClosedOnExit(const ClosedOnExit&) = delete;
  ClosedOnExit& operator=(const ClosedOnExit&) = delete;

 private:
  Channel<Item>& channel_;
};

}  // namespace pgsink
