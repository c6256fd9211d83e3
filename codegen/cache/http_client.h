// Requests over HTTP or HTTPS, by the system's libcurl, which brings the system's certificates and
// its security updates. It is loaded only for a `cache_url` that needs it.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "kiln/support/text.h"

namespace kiln {

// Thread-safe. It keeps its connections open.
class HttpClient {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  struct Config {
    // The longest wait for a server. A transfer gets another second for each megabyte.
    std::chrono::milliseconds timeout{0};
    std::string certificates;  // A file; empty for the system's.
    std::string signature;     // As CURLOPT_AWS_SIGV4 takes it, with the user and the password.
    std::string user;
    std::string password;
    Strings headers;
  };
  struct Response {
    long status = 0;
    std::string body;
  };

  static Result<std::unique_ptr<HttpClient>> Create(Config config);
  explicit HttpClient(Config config) : config_(std::move(config)) {}
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // A PUT of the `body`, or without one a GET. The error holds nothing of the URL.
  Result<Response> Send(const std::string& url, std::optional<std::string_view> body,
                        TimePoint deadline);

 private:
  Result<Response> Perform(void* handle, const std::string& url,
                           std::optional<std::string_view> body, TimePoint deadline) const;

  const Config config_;
  std::mutex mutex_;
  std::vector<void*> idle_handles_;
};

}  // namespace kiln
