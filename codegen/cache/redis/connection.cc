#include "kiln/codegen/cache/redis/connection.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>

#include <charconv>

namespace kiln::redis {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

}  // namespace

Result<Address> Address::Parse(std::string_view url) {
  const Error malformed = Invalid("it is not redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]");
  constexpr std::string_view kScheme = "redis://";
  if (!Lower(url).starts_with(kScheme)) return malformed;
  url.remove_prefix(kScheme.size());
  Address address;
  if (const size_t at = url.rfind('@'); at != kNowhere) {
    const size_t colon = url.substr(0, at).find(':');
    const size_t start = colon == kNowhere ? 0 : colon + 1;
    if (colon != kNowhere) address.user = Unescape(url.substr(0, colon));
    address.password = Unescape(url.substr(start, at - start));
    url.remove_prefix(at + 1);
  }
  if (const size_t slash = url.find('/'); slash != kNowhere) {
    address.database = url.substr(slash + 1);
    if (!address.database.empty() && !ParseInteger(address.database)) return malformed;
    url = url.substr(0, slash);
  }
  if (const size_t colon = url.rfind(':'); colon != kNowhere && !url.ends_with(']')) {
    const int64_t port = ParseInteger(url.substr(colon + 1)).value_or(0);
    if (port < 1 || port > UINT16_MAX) return malformed;
    address.port = static_cast<int>(port);
    url = url.substr(0, colon);
  }
  address.host = url.starts_with('[') && url.ends_with(']') ? url.substr(1, url.size() - 2) : url;
  if (address.host.empty() || Contains(address.host, "?")) return malformed;
  return address;
}

Error ClusterError() {
  return {ErrorCode::kUnsupported,
          "the server is a node of a Redis Cluster, which is not supported; name a single server"};
}

Connection::Connection(Address address, std::chrono::milliseconds timeout)
    : address_(std::move(address)), timeout_(timeout), context_(nullptr, redisFree) {}

Status Connection::Connect() {
  const timeval patience = {timeout_.count() / 1000, timeout_.count() % 1000 * 1000};
  context_.reset(redisConnectWithTimeout(address_.host.c_str(), address_.port, patience));
  if (context_ == nullptr || context_->err != 0) {
    return Fail(ErrorCode::kSystem, "cannot connect: {}",
                context_ ? context_->errstr : "no memory");
  }
  fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  redisSetTimeout(context_.get(), patience);
  if (!address_.password.empty()) {
    KILN_TRY(Send(address_.user.empty() ? Strings{"AUTH", address_.password}
                                        : Strings{"AUTH", address_.user, address_.password}));
  }
  if (!address_.database.empty()) KILN_TRY(Send({"SELECT", address_.database}));
  return {};
}

Reply Connection::Send(const Strings& command) {
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<redisReply, void (*)(void*)> reply(
      static_cast<redisReply*>(redisCommandArgv(context_.get(), static_cast<int>(words.size()),
                                                words.data(), sizes.data())),
      freeReplyObject);
  if (reply == nullptr)
    return Fail(ErrorCode::kSystem, "{} failed: {}", command[0], context_->errstr);
  if (reply->type == REDIS_REPLY_NIL) return std::optional<std::string>();
  std::string text = reply->str != nullptr ? std::string(reply->str, reply->len) : "";
  if (reply->type != REDIS_REPLY_ERROR) return std::optional(std::move(text));
  const std::string code = text.substr(0, text.find(' '));
  if (IsOneOf(code, "MOVED ASK CLUSTERDOWN") || Contains(text, "in cluster mode")) {
    return ClusterError();
  }
  const bool is_known = IsOneOf(code, "NOAUTH WRONGPASS NOPERM OOM READONLY LOADING BUSY");
  return Fail(ErrorCode::kUnsupported, "the server refused {} ({})", command[0],
              is_known ? code : "ERR");
}

Reply Connection::Run(const Strings& command) {
  if (context_ != nullptr) {
    Reply reply = Send(command);
    // Servers close idle connections, so a broken one gets a second try.
    if (context_->err == 0) return reply;
  }
  const Status connected = Connect();
  Reply reply = connected ? Send(command) : connected.error();
  if (!reply) context_.reset();
  return reply;
}

}  // namespace kiln::redis
