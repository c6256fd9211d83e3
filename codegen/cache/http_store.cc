#include "kiln/codegen/cache/http_store.h"

#include <algorithm>
#include <mutex>

#include "kiln/codegen/cache/http_client.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes kRestAfterTrouble(1);
constexpr long kNotFound = 404;

class HttpStore final : public Store {
 public:
  HttpStore(std::string name, std::string folder, std::string query,
            std::unique_ptr<HttpClient> client)
      : name_(std::move(name)),
        folder_(std::move(folder)),
        query_(std::move(query)),
        client_(std::move(client)) {}

  std::string Name() const override { return name_; }

  Result<std::optional<std::string>> Get(const StoreKey& key, TimePoint deadline) override {
    KILN_TRY(HttpClient::Response response, Ask(key, std::nullopt, deadline));
    return response.status == kNotFound ? std::nullopt : std::optional(std::move(response.body));
  }

  Status Put(const StoreKey& key, std::string_view bytes, TimePoint deadline) override {
    KILN_TRY(Ask(key, bytes, deadline));
    return {};
  }

  // HTTP has no leases, so two machines may compile the same thing at once.
  Result<Lock> TryLock(const Digest& /*key*/, TimePoint /*deadline*/) override {
    return Lock(std::make_shared<bool>());
  }

  Status Check() override {
    const StoreKey key(Digest(), /*names_history=*/true);
    KILN_TRY(Put(key, "a test", TimePoint::max()));
    KILN_TRY(const std::optional<std::string> bytes, Get(key, TimePoint::max()));
    if (bytes != "a test")
      return Error{ErrorCode::kCorrupt, "it does not give back what it was given"};
    return {};
  }

 private:
  Result<HttpClient::Response> Ask(const StoreKey& key, std::optional<std::string_view> body,
                                   TimePoint deadline) {
    {
      const std::scoped_lock lock(mutex_);
      if (Clock::now() < (body ? writes_rest_until_ : reads_rest_until_)) return trouble_;
    }
    Result<HttpClient::Response> response =
        client_->Send(Fmt("{}/{}{}", folder_, key.FileName(), query_), body, deadline);
    if (response && (response->status / 100 == 2 || (response->status == kNotFound && !body))) {
      return response;
    }
    const std::scoped_lock lock(mutex_);
    trouble_ = response ? Fail(ErrorCode::kSystem, "it answers a {} with status {}",
                               body ? "PUT" : "GET", response->status)
                        : response.error();
    if (Clock::now() > deadline) return trouble_;  // The server was only cut short.
    writes_rest_until_ = Clock::now() + kRestAfterTrouble;
    // A server that is full or read-only still serves what it has.
    if (!body || !response) reads_rest_until_ = writes_rest_until_;
    return trouble_;
  }

  const std::string name_, folder_, query_;
  const std::unique_ptr<HttpClient> client_;
  std::mutex mutex_;
  Clock::time_point reads_rest_until_, writes_rest_until_;
  Error trouble_;
};

std::string FirstSet(const Environment& environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = Variable(environment, name); !value.empty()) return value;
  }
  return "";
}

std::string WithoutLastSlashes(std::string text) {
  text.erase(text.find_last_not_of('/') + 1);
  return text;
}

// Returns the URL of the folder, and makes the client sign its requests.
Result<std::string> ConfigureS3(std::string_view location, const Environment& environment,
                                HttpClient::Config& config) {
  const std::string_view bucket = location.substr(0, location.find('/'));
  const auto is_plain = [](char c) {
    return (IsWordCharacter(c) && c != '$') || Contains("-./", {&c, 1});
  };
  if (bucket.empty() || !std::ranges::all_of(location, is_plain)) {
    return Invalid(
        "it must be s3://BUCKET or s3://BUCKET/PREFIX, of letters, digits and -_./ alone; "
        "the keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  std::string region = FirstSet(environment, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) region = "us-east-1";
  config.user = Variable(environment, "AWS_ACCESS_KEY_ID");
  config.password = Variable(environment, "AWS_SECRET_ACCESS_KEY");
  if (config.user.empty() != config.password.empty()) {
    return Invalid("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  }
  if (!config.user.empty()) {
    config.signature = Fmt("aws:amz:{}:s3", region);
    // An entry has a checksum of its own.
    config.headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"};
    const std::string token = Variable(environment, "AWS_SESSION_TOKEN");
    if (!token.empty()) config.headers.push_back("x-amz-security-token: " + token);
  }
  const std::string endpoint = FirstSet(environment, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (!endpoint.empty()) return Fmt("{}/{}", WithoutLastSlashes(endpoint), location);
  // Amazon's certificate does not cover a bucket's name with a dot.
  if (Contains(bucket, ".")) return Fmt("https://s3.{}.amazonaws.com/{}", region, location);
  return Fmt("https://{}.s3.{}.amazonaws.com{}", bucket, region, location.substr(bucket.size()));
}

}  // namespace

bool IsHttpOrS3Url(std::string_view url) {
  return IsOneOf(Lower(url.substr(0, url.find("://"))), "http https s3") && Contains(url, "://");
}

Result<std::unique_ptr<Store>> OpenHttpStore(const std::string& url, const Environment& environment,
                                             std::chrono::milliseconds timeout) {
  const std::string scheme = Lower(url.substr(0, url.find("://")));
  const std::string rest = url.substr(scheme.size() + 3);
  HttpClient::Config config = {
      .timeout = timeout,
      .certificates = FirstSet(environment, {"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"})};
  const std::string location = WithoutLastSlashes(rest.substr(0, rest.find('?')));
  std::string folder = Fmt("{}://{}", scheme, location);
  if (scheme == "s3") {
    KILN_TRY(folder, ConfigureS3(WithoutLastSlashes(rest), environment, config));
  }
  // A password may stand before the host, and a token after the path. Where a password has a
  // question mark, nothing can tell the two apart.
  const bool is_unclear = Contains(rest.substr(location.size()), "@");
  const std::string shown = is_unclear ? "..." : location.substr(location.rfind('@') + 1);
  KILN_TRY(std::unique_ptr<HttpClient> client, HttpClient::Create(std::move(config)));
  return std::unique_ptr<Store>(std::make_unique<HttpStore>(
      Fmt("{}://{}", scheme, shown), std::move(folder),
      rest.substr(std::min(rest.find('?'), rest.size())), std::move(client)));
}

}  // namespace kiln
