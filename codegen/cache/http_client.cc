#include "kiln/codegen/cache/http_client.h"

#include <algorithm>

#include "kiln/support/shared_library.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

// From curl/curl.h, whose numbers never change.
enum CurlOption : int {  // NOLINT(performance-enum-size)
  kNoProgress = 43,
  kNoSignal = 99,
  kConnectTimeoutMs = 156,
  kWriteData = 10001,
  kUrl = 10002,
  kPostFields = 10015,
  kHttpHeader = 10023,
  kCustomRequest = 10036,
  kProgressData = 10057,
  kCertificates = 10065,
  kUserName = 10173,
  kPassword = 10174,
  kAwsSignature = 10305,
  kWriteFunction = 20011,
  kProgressFunction = 20219,
  kPostFieldSize = 30120,
};
constexpr int kResponseCode = 0x200002;
constexpr int kTimedOut = 28;
constexpr int kAbortedByCallback = 42;
constexpr long kInitialiseAll = 3;
// Older releases sign another payload than the one that the header names.
constexpr unsigned kLeastVersionForS3 = 0x075700;
constexpr size_t kLargestResponse = size_t{1} << 30;

struct Curl {
  struct Version {
    int age;
    const char* text;
    unsigned number;
  };

  static Result<Curl> Load() {
    KILN_TRY(const SharedLibrary library, SharedLibrary::Open("libcurl.so.4"));
    Curl curl = {};
    int (*initialise)(long) = nullptr;
    KILN_TRY(library.Require(initialise, "curl_global_init"));
    KILN_TRY(library.Require(curl.version, "curl_version_info"));
    KILN_TRY(library.Require(curl.create, "curl_easy_init"));
    KILN_TRY(library.Require(curl.reset, "curl_easy_reset"));
    KILN_TRY(library.Require(curl.destroy, "curl_easy_cleanup"));
    KILN_TRY(library.Require(curl.set, "curl_easy_setopt"));
    KILN_TRY(library.Require(curl.get, "curl_easy_getinfo"));
    KILN_TRY(library.Require(curl.perform, "curl_easy_perform"));
    KILN_TRY(library.Require(curl.describe, "curl_easy_strerror"));
    KILN_TRY(library.Require(curl.append, "curl_slist_append"));
    KILN_TRY(library.Require(curl.free_list, "curl_slist_free_all"));
    if (initialise(kInitialiseAll) != 0) return Error{ErrorCode::kSystem, "libcurl does not start"};
    return curl;
  }

  const Version* (*version)(int);
  void* (*create)();
  void (*reset)(void*);
  void (*destroy)(void*);
  int (*set)(void*, int, ...);
  int (*get)(void*, int, ...);
  int (*perform)(void*);
  const char* (*describe)(int);
  void* (*append)(void*, const char*);
  void (*free_list)(void*);
};

const Result<Curl>& TheCurl() {
  static const auto* const curl = new Result<Curl>(Curl::Load());
  return *curl;
}

struct Transfer {
  Clock::time_point first_byte_due;
  Clock::time_point deadline;
  std::string body;
};

size_t Receive(const char* bytes, size_t /*one*/, size_t size, Transfer* transfer) {
  return transfer->body.append(bytes, size).size() <= kLargestResponse ? size : 0;
}

int IsTooSlow(const Transfer* transfer, int64_t /*to_receive*/, int64_t received,
              int64_t /*to_send*/, int64_t sent) {
  const auto due = transfer->first_byte_due + std::chrono::microseconds(received + sent);
  return static_cast<int>(Clock::now() > std::min(due, transfer->deadline));
}

}  // namespace

Result<std::unique_ptr<HttpClient>> HttpClient::Create(Config config) {
  if (!TheCurl())
    return Fail(ErrorCode::kUnsupported, "it needs libcurl: {}", TheCurl().error().message);
  const Curl::Version& version = *TheCurl()->version(0);
  if (!config.signature.empty() && version.number < kLeastVersionForS3) {
    return Fail(ErrorCode::kUnsupported, "S3 needs libcurl 7.87 or later, and this is {}",
                version.text);
  }
  return std::make_unique<HttpClient>(std::move(config));
}

HttpClient::~HttpClient() {
  // Closing a connection may write to it.
  Result<std::thread> thread =
      StartThread([&] { std::ranges::for_each(idle_handles_, TheCurl()->destroy); });
  if (thread) thread->join();
}

Result<HttpClient::Response> HttpClient::Send(const std::string& url,
                                              std::optional<std::string_view> body,
                                              TimePoint deadline) {
  std::unique_lock lock(mutex_);
  void* handle = idle_handles_.empty() ? TheCurl()->create() : idle_handles_.back();
  if (handle == nullptr) return Error{ErrorCode::kSystem, "libcurl does not start"};
  std::erase(idle_handles_, handle);
  lock.unlock();
  // That thread blocks SIGPIPE, which a TLS library may raise.
  Result<Response> response = Error();
  Result<std::thread> thread =
      StartThread([&] { response = Perform(handle, url, body, deadline); });
  if (thread) thread->join();
  lock.lock();
  idle_handles_.push_back(handle);
  return thread ? response : thread.error();
}

Result<HttpClient::Response> HttpClient::Perform(void* handle, const std::string& url,
                                                 std::optional<std::string_view> body,
                                                 TimePoint deadline) const {
  const Curl& curl = *TheCurl();
  const bool has_timeout = config_.timeout.count() > 0;
  Transfer transfer = {Clock::now() + (has_timeout ? config_.timeout : std::chrono::hours(24)),
                       deadline};
  curl.reset(handle);
  curl.set(handle, kUrl, url.c_str());
  curl.set(handle, kNoSignal, 1L);
  curl.set(handle, kConnectTimeoutMs, static_cast<long>(config_.timeout.count()));
  curl.set(handle, kWriteFunction, &Receive);
  curl.set(handle, kWriteData, &transfer);
  curl.set(handle, kNoProgress, 0L);
  curl.set(handle, kProgressFunction, &IsTooSlow);
  curl.set(handle, kProgressData, &transfer);
  if (!config_.certificates.empty()) curl.set(handle, kCertificates, config_.certificates.c_str());
  if (!config_.signature.empty()) {
    curl.set(handle, kAwsSignature, config_.signature.c_str());
    curl.set(handle, kUserName, config_.user.c_str());
    curl.set(handle, kPassword, config_.password.c_str());
  }
  void* headers = nullptr;
  for (const std::string& header : config_.headers) headers = curl.append(headers, header.c_str());
  if (body) {
    headers = curl.append(headers, "Content-Type: application/octet-stream");
    curl.set(handle, kCustomRequest, "PUT");
    curl.set(handle, kPostFieldSize, static_cast<int64_t>(body->size()));
    curl.set(handle, kPostFields,
             body->data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
  }
  curl.set(handle, kHttpHeader, headers);
  const int code = curl.perform(handle);
  curl.free_list(headers);
  if (code == kTimedOut || code == kAbortedByCallback) {
    return Fail(ErrorCode::kLimit, "no answer within cache_timeout={} seconds",
                static_cast<double>(config_.timeout.count()) / 1000);
  }
  if (code != 0) return Error{ErrorCode::kSystem, curl.describe(code)};
  Response response = {.body = std::move(transfer.body)};
  curl.get(handle, kResponseCode, &response.status);
  return response;
}

}  // namespace kiln
