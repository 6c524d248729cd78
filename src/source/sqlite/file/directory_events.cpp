#include "source/sqlite/file/directory_events.h"

#include <sys/inotify.h>

#include <utility>

namespace pgsink {

std::set<std::string> DirectoryEvents::watch(const std::map<std::string, Interest>& directories) {
  constexpr uint32_t kNames = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_ATTRIB;
  if (events_.get() < 0) events_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  const std::multimap<int, std::string> before = std::exchange(watched_, {});
  std::set<std::string> refused;
  for (const auto& [path, interest] : directories) {
    const uint32_t mask = kNames | IN_MASK_ADD | (interest == Interest::Writes ? IN_MODIFY : 0);
    const int watch = inotify_add_watch(events_.get(), path.c_str(), mask);
    watch >= 0 ? void(watched_.emplace(watch, path)) : void(refused.insert(path));
  }
  for (const auto& [watch, path] : before) {
    if (!watched_.contains(watch)) inotify_rm_watch(events_.get(), watch);
  }
  return refused;
}

bool DirectoryEvents::drain(const Receiver& receiver) {
  bool is_complete = true;
  alignas(inotify_event) char buffer[4096];
  for (ssize_t size = 0; (size = read(events_.get(), buffer, sizeof buffer)) > 0;) {
    for (const char* next = buffer; next < buffer + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      next += sizeof(inotify_event) + event->len;
      if ((event->mask & IN_Q_OVERFLOW) != 0) is_complete = false;
      for (auto [watch, end] = watched_.equal_range(event->wd); watch != end; ++watch) {
        event->len > 0 ? receiver(watch->second, event->name) : void(is_complete = false);
      }
    }
  }
  return is_complete;
}

}  // namespace pgsink
