#include <netinet/in.h>
#include <sys/socket.h>

#include "faulty.h"
#include "kiln/support/process.h"

namespace kiln::test {
namespace {

std::string ServerProgram() { return ProgramPath("redis-server"); }

// A port of the loopback interface, held for as long as the socket.
struct Port {
  Port() {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    REQUIRE(bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
    number = std::to_string(ntohs(address.sin_port));
  }

  Descriptor socket = Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  std::string number;
};

struct Server {
  explicit Server(const Strings& flags = {}) : process(Start(flags)) {
    REQUIRE(Eventually([&] { return Contains(process.Output(9999), "Ready to accept"); }));
  }

  std::string Url(const std::string& password = "s3cr%40t") const {
    return Fmt("redis://:{}@127.0.0.1:{}/2", password, port);
  }

  Process Start(const Strings& flags) const {
    Strings command = {ServerProgram(), "--port", port, "--bind", "127.0.0.1", "--save", "",
                       "--requirepass", "s3cr@t"};
    Append(command, flags);
    return Must(Process::Spawn({.arguments = command, .folder = folder.path()}));
  }

  Scratch folder;
  std::string port = Port().number;
  Process process;
};

Compiler OnItsOwnMachine(const Faulty& faulty, const std::string& url) {
  return faulty.Make({{"cache_url", url},
                      {"cache_dir", TemporaryName(faulty.home / "disk")},
                      {"cache_timeout", "1"}});
}

// Several compiles all succeed. Returns the one warning that they give.
std::string OnlyWarning(const std::string& url) {
  const Faulty faulty;
  const Compiler compiler = OnItsOwnMachine(faulty, url);
  Strings warnings;
  for (const char* text : {"a", "b", "c"})
    Append(warnings, Must(compiler.Compile(Source::Cuda(text))).warnings());
  REQUIRE(warnings.size() == 1);
  CHECK_FALSE(Contains(warnings[0] + Must(compiler.Explain({})).ToString(), "s3cr"));
  return warnings[0];
}

}  // namespace

TEST_CASE("compilers with separate disks and one Redis compile each kernel once" *
          doctest::skip(ServerProgram().empty())) {
  const Server server;
  const Faulty faulty;
  const std::vector sources = {Source::Cuda("slow 1"), Source::Cuda("slow 2"),
                               Source::Cuda("slow 3")};
  std::vector<std::jthread> ranks;
  ranks.reserve(4);
  for (int i = 0; i < 4; ++i) {
    ranks.emplace_back([&] {
      for (const auto& result : OnItsOwnMachine(faulty, server.Url()).CompileMany(sources))
        CHECK(WarningsOf(Must(result)) == "");
    });
  }
  ranks.clear();
  CHECK(faulty.Runs().size() == 3);

  SUBCASE("a server that refuses writes is still read") {
    REQUIRE(Must(Process::Spawn({{ProgramPath("redis-cli"), "-p", server.port, "-a", "s3cr@t",
                                  "config", "set", "maxmemory", "1"}}))
                .Wait()
                .succeeded);
    const Compiler compiler = OnItsOwnMachine(faulty, server.Url());
    CHECK_HOLDS(WarningsOf(Must(compiler.Compile(Source::Cuda("new")))), "OOM");
    CHECK(Must(compiler.Compile(sources[0])).cache() == CacheStatus::kHit);
  }
  SUBCASE("a damaged entry is a miss") {
    Process client = Must(Process::Spawn(
        {{ProgramPath("redis-cli"), "-p", server.port, "-a", "s3cr@t", "-n", "2", "eval",
          "for _, key in ipairs(redis.call('keys', '*')) do redis.call('setrange', "
          "key, 40, 'junk') end",
          "0"}}));
    REQUIRE(client.Wait().succeeded);
    CHECK_HOLDS(WarningsOf(Must(OnItsOwnMachine(faulty, server.Url()).Compile(sources[0]))),
                "damaged");
    CHECK(faulty.Runs().size() == 4);
    CHECK_HOLDS(OnlyWarning(server.Url("s3cr3t")), "WRONGPASS");
  }
}

TEST_CASE("the check of cache_url tells a server that works from one that does not" *
          doctest::skip(ServerProgram().empty())) {
  const Faulty faulty;
  const auto check = [&](const std::string& url) {
    return OnItsOwnMachine(faulty, url).CheckRemoteCache();
  };
  const Server server;
  CHECK(Must(check(server.Url())) == "redis://127.0.0.1:" + server.port);
  CHECK_HOLDS(Failure(check(server.Url("s3cr3t"))), "WRONGPASS");
  CHECK(Must(faulty.Make({}).CheckRemoteCache()) == "");

  const std::string bus = Port().number;
  const Server node({"--cluster-enabled", "yes", "--cluster-port", bus});
  const std::string url = "redis://:s3cr%40t@127.0.0.1:" + node.port;
  CHECK_HOLDS(Failure(check(url)), "Redis Cluster", "not supported");
  CHECK_HOLDS(Failure(check(node.Url())), "Redis Cluster");
  CHECK_HOLDS(OnlyWarning(url), "Redis Cluster");
  // Now the node holds every key, and so refuses none.
  REQUIRE(Must(Process::Spawn({{ProgramPath("redis-cli"), "-p", node.port, "-a", "s3cr@t",
                                "cluster", "addslotsrange", "0", "16383"}}))
              .Wait()
              .succeeded);
  REQUIRE(Eventually([&] { return Contains(node.process.Output(9999), "state changed: ok"); }));
  CHECK_HOLDS(Failure(check(url)), "Redis Cluster");
}

TEST_CASE("a server that is down, silent or talks garbage costs one warning") {
  const Port port;
  const std::string url = "redis://user:s3cr3t@127.0.0.1:" + port.number;
  CHECK_HOLDS(OnlyWarning(url), "127.0.0.1", "cannot connect");
  listen(port.socket.get(), 8);
  std::jthread talker([&] {
    const Descriptor peer(accept4(port.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::ignore = WriteAll(peer.get(), "HTTP/1.1 400 s3cr3t\r\n", "the peer");
  });
  CHECK_HOLDS(OnlyWarning(url), "trouble with the cache");
  talker = std::jthread([&] {
    const Descriptor peer(accept4(port.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::array<char, 4096> command{};
    while (recv(peer.get(), command.data(), command.size(), 0) > 0)
      send(peer.get(), "$-1\r\n", 5, MSG_NOSIGNAL);
  });
  CHECK_HOLDS(OnlyWarning(url), "contradict");
  talker.join();
  CHECK_HOLDS(OnlyWarning(url), "trouble with the cache");
}

TEST_CASE("a malformed URL is reported without being quoted") {
  const Faulty faulty;
  const std::string said =
      WarningsOf(Must(OnItsOwnMachine(faulty, "ftp://:s3cr3t@x").Compile(Source::Cuda("a"))));
  CHECK_HOLDS(said, "cache_url", "redis://");
  CHECK_FALSE(Contains(said, "s3cr3t"));
}

}  // namespace kiln::test
