#include "source/sqlite/event_stream.h"

#include <curl/curl.h>
#include <fcntl.h>

#include <system_error>

#include "base/backoff.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

constexpr int kLongWaitMs = 60'000;

}  // namespace

void EventStream::CloseMulti::operator()(void* multi) const { curl_multi_cleanup(multi); }

EventStream::EventStream(std::string socket) : socket_(std::move(socket)) {
  [[maybe_unused]] static const CURLcode initialized = curl_global_init(CURL_GLOBAL_NOTHING);
  multi_.reset(curl_multi_init());
  if (multi_ == nullptr) throw std::bad_alloc();
  int ends[2];
  if (pipe(ends) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  read_end_.reset(ends[0]);
  write_end_.reset(ends[1]);
  for (const int end : ends) fcntl(end, F_SETFL, O_NONBLOCK);
  worker_.emplace([this] { listen(); },
                  [this] {
                    stopping_ = true;
                    curl_multi_wakeup(multi_.get());
                  });
}

bool EventStream::take_events() {
  char bytes[256];
  while (read(read_end_.get(), bytes, sizeof bytes) > 0) {
  }
  return has_events_.exchange(false);
}

std::optional<std::string> EventStream::take_outage() {
  const std::lock_guard lock(mutex_);
  return std::exchange(outage_, std::nullopt);
}

void EventStream::signal() const {
  // A full pipe is readable already.
  [[maybe_unused]] const ssize_t written = write(write_end_.get(), "", 1);
}

void EventStream::listen() {
  Backoff backoff(250ms, 30s);
  bool reported = false;
  while (!stopping_) {
    heard_events_ = false;
    const auto start = std::chrono::steady_clock::now();
    std::string failure = listen_once();
    // A server that answers and hangs up at once is as good as down.
    if (heard_events_ && std::chrono::steady_clock::now() - start > 1s) {
      backoff.reset();
      reported = false;
    }
    if (!std::exchange(reported, true)) {
      const std::lock_guard lock(mutex_);
      outage_ = std::move(failure);
      signal();
    }
    if (!stopping_) {
      curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(backoff.next().count()), nullptr);
    }
  }
}

// Returns why it ended. Apiary sends nothing, not even headers, until it has an event, so there is
// no timeout once connected.
std::string EventStream::listen_once() {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> request(curl_easy_init(),
                                                                    curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Accept: text/event-stream"), curl_slist_free_all);
  const curl_write_callback on_bytes = [](char*, size_t, size_t size, void* context) {
    auto& self = *static_cast<EventStream*>(context);
    self.heard_events_ = true;
    if (!self.has_events_.exchange(true)) self.signal();
    return size;
  };
  CURL* easy = request.get();
  if (curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, socket_.c_str()) != CURLE_OK) {
    return "libcurl cannot use the socket";
  }
  curl_easy_setopt(easy, CURLOPT_URL, "http://apiary/events/stream");
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 2L);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);

  curl_multi_add_handle(multi_.get(), easy);
  int running = 0;
  while (curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0 && !stopping_) {
    curl_multi_poll(multi_.get(), nullptr, 0, kLongWaitMs, nullptr);
  }
  int queued = 0;
  const CURLMsg* ended = curl_multi_info_read(multi_.get(), &queued);
  const CURLcode code = ended != nullptr ? ended->data.result : CURLE_OK;
  curl_multi_remove_handle(multi_.get(), easy);
  return code == CURLE_OK ? "The stream has ended" : curl_easy_strerror(code);
}

}  // namespace pgsink
