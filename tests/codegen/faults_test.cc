#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <clocale>
#include <csignal>

#include "faulty.h"

namespace kiln::test {
namespace {

// As container sandboxes do. It holds for the calling thread and all that it starts.
bool ForbidFixedAddresses() {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_personality, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

bool IsGone(const std::string& id) {
  const Result<std::string> status = ReadFile(Fmt("/proc/{}/status", id));
  return !status || Contains(*status, "zombie");
}

}  // namespace

TEST_CASE("a backend's fault is one error that names the step, and the next compile works") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make();
  const auto check = [&](const char* fault, const Options& options, ErrorCode code,
                         const char* words) {
    const Result<Artifact> result = compiler.Compile(Source::Cuda(fault), {}, {options});
    CHECK_HOLDS(Failure(result), "faulty", words);
    CHECK(result.error().code == code);
    CHECK(compiler.Compile(Source::Cuda("fine"), {}, {{{"cache", false}}}));
  };
  check("crash", {}, ErrorCode::kCrashed, "SIGABRT");
  check("print exit", {}, ErrorCode::kCrashed, "stray words");
  check("hang", {{"timeout", "0.3"}}, ErrorCode::kLimit, "timeout=0.3");
  check("hog", {{"memory_limit", "400 MiB"}}, ErrorCode::kLimit, "memory_limit=400 MiB");
  check("empty", {}, ErrorCode::kCompileFailed, "no usable PTX");
  check("complain", {}, ErrorCode::kCompileFailed, "carrying on");
  check("lose", {}, ErrorCode::kCompileFailed, "lost the kernel lost");
}

TEST_CASE("what an earlier compile left in a worker does not count against the memory limit") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make({{"workers", 1}});
  CHECK(compiler.Compile(Source::Cuda("leak")));
  CHECK(compiler.Compile(Source::Cuda("slow"), {}, {{{"memory_limit", "400 MiB"}}}));
  CHECK(faulty.Runs().back() != faulty.Runs().front());
}

TEST_CASE("after a crash over a work file, the job runs once without any") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make();
  CHECK(compiler.Compile(Source::Cuda("trust damaged")));
  CHECK(faulty.Runs().size() == 2);
  CHECK_HOLDS(Failure(compiler.Compile(Source::Cuda("trust crash"))), "SIGABRT");
  CHECK(faulty.Runs().size() == 4);
}

TEST_CASE("a crash leaves a reproducer") {
  const Faulty faulty;
  const std::string dump = faulty.home / "dump";
  CHECK_HOLDS(Failure(faulty.Make({{"dump_dir", dump}}).Compile(Source::Cuda("crash"))), dump);
  const std::string folder = JoinPath(dump, ListFolder(dump).at(0));
  CHECK(Must(ReadFile(folder + "/1-faulty-input1.cu")) == "crash");
  CHECK(Must(ReadFile(folder + "/1-faulty.flags")) == "--as-told\n");
}

TEST_CASE("a killed worker costs one error when busy, and none when idle") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make();
  auto future = compiler.CompileAsync(Source::Cuda("hang"));
  REQUIRE(Eventually([&] { return faulty.Runs().size() == 1; }));
  kill(std::stoi(faulty.Runs()[0]), SIGKILL);
  CHECK_HOLDS(Failure(future.get()), "SIGKILL", "faulty");
  Must(compiler.Compile(Source::Cuda("one")));
  kill(std::stoi(faulty.Runs()[1]), SIGKILL);
  CHECK(compiler.Compile(Source::Cuda("two")));
}

TEST_CASE("a stop request ends a running compile and those that wait") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make({{"workers", 1}});
  const std::stop_source stop;
  const auto results =
      compiler.CompileMany(std::vector{Source::Cuda("hang 1"), Source::Cuda("hang 2")}, {},
                           {.stop = stop.get_token(), .on_wait = [&] {
                              if (!faulty.Runs().empty()) stop.request_stop();
                            }});
  for (const Result<Artifact>& result : results) CHECK_HOLDS(Failure(result), "cancelled");
  CHECK(compiler.Compile(Source::Cuda("fine")));
}

TEST_CASE("no worker and no temporary file outlives a host, and its lock dies with it") {
  const Faulty faulty;
  const CompilerConfig config = faulty.Config();
  const pid_t host = fork();
  if (host == 0) _exit(Compiler::Create(config)->Compile(Source::Cuda("hang")).ok() ? 0 : 1);
  REQUIRE(Eventually([&] { return faulty.Runs().size() == 1; }));
  kill(host, SIGKILL);
  waitpid(host, nullptr, 0);
  CHECK(Eventually([&] { return IsGone(faulty.Runs()[0]); }));
  CHECK(ListFolder(faulty.temp.path()).empty());
  std::ignore = faulty.Make({{"timeout", "0.3"}}).Compile(Source::Cuda("hang"));
  CHECK(faulty.Runs().size() == 2);
  CHECK(ListFolder(faulty.temp.path()).empty());
}

TEST_CASE("timeout bounds the wait for an equal compile, for a worker, and for a turn") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make({{"workers", 1}});
  const Compiler other = faulty.Make();
  const std::stop_source stop;
  auto hog = compiler.CompileAsync(Source::Cuda("hang"), {}, {.stop = stop.get_token()});
  REQUIRE(Eventually([&] { return faulty.Runs().size() == 1; }));
  const CompileOptions brief = {{{"timeout", "0.2"}}};
  const std::vector waiting = {Source::Cuda("one"), Source::Cuda("two")};
  std::vector results = compiler.CompileMany(waiting, {}, brief);
  results.push_back(compiler.Compile(Source::Cuda("hang"), {}, brief));
  results.push_back(other.Compile(Source::Cuda("hang"), {}, brief));
  results.push_back(compiler.Compile(waiting[0], {}, brief));
  results.push_back(compiler.CompileAsync(waiting[0], {}, brief).get());
  for (const Result<Artifact>& result : results)
    CHECK_HOLDS(Failure(result), "waiting", "timeout=0.2");
  CHECK(faulty.Runs().size() == 1);
  stop.request_stop();
  CHECK_HOLDS(Failure(hog.get()), "cancelled");
}

TEST_CASE("a source's timeout does not count the others of its batch") {
  const Faulty faulty;
  std::vector<Source> sources;
  sources.reserve(40);
  for (int i = 0; i < 40; ++i) sources.push_back(Source::Cuda(Fmt("slow {}", i)));
  for (const auto& result : faulty.Make({{"workers", 1}, {"timeout", 3}}).CompileMany(sources)) {
    CHECK(result);
  }
}

TEST_CASE("a failure ends a worker only if its backend may not survive it") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make({{"workers", 1}, {"cache", false}});
  const auto worker_after = [&](const Source& bad, const char* backend) {
    CHECK_FALSE(compiler.Compile(bad, {}, {{{"backend", backend}}}));
    Must(compiler.Compile(Source::Cuda("fine")));
    return faulty.Runs().back();
  };
  Must(compiler.Compile(Source::Cuda("fine")));
  const std::string warm = faulty.Runs().back();
  CHECK(worker_after(Storing("1 +"), "auto") == warm);
  CHECK(worker_after(Source::Cuda("fail"), "faulty") != warm);
}

TEST_CASE("an idle worker ends") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make({{"idle_timeout", "0.1"}});
  Must(compiler.Compile(Source::Cuda("fine")));
  CHECK(Eventually([&] { return IsGone(faulty.Runs()[0]); }));
}

TEST_CASE("a forked child compiles with its parent's Compiler, and so does the parent") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make();
  Must(compiler.CompileAsync(Source::Cuda("before")).get());
  const pid_t child = fork();
  if (child == 0) _exit(compiler.CompileAsync(Source::Cuda("child")).get().ok() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(compiler.Compile(Source::Cuda("after")));
  CHECK(faulty.Runs().front() == faulty.Runs().back());
}

TEST_CASE("the host keeps its handlers and locale, and loads no vendor library") {
  const Scratch home;
  struct sigaction mine = {}, seen = {}, before = {};
  mine.sa_handler = [](int) {};
  sigaction(SIGINT, &mine, &before);
  const std::string locale = setlocale(LC_ALL, nullptr);
  CHECK(CompilerIn(home).Compile(Storing("1"), Sm90()));
  sigaction(SIGINT, &before, &seen);
  CHECK((seen.sa_handler == mine.sa_handler));
  CHECK(setlocale(LC_ALL, nullptr) == locale);
  CHECK_FALSE(Contains(Must(ReadFile("/proc/self/maps")), "libnvrtc"));
}

TEST_CASE("where address randomisation must stay on, workers still share precompiled preambles") {
  const Scratch home;
  std::thread([&] {
    REQUIRE(ForbidFixedAddresses());
    const auto explain = [&](const char* value) {
      return Explained(CompilerIn(home), Storing(value, "#include <cuda_fp16.h>"));
    };
    CHECK_HOLDS(explain("1"), "made a precompiled preamble");
    CHECK_HOLDS(explain("2"), "used a precompiled preamble");
  }).join();
}

TEST_CASE("past a limit, the refusal names the option") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home);
  const auto compile = [&](const Source& source, Options options) {
    return compiler.Compile(source, Sm90(), {std::move(options)});
  };
  CHECK_HOLDS(Failure(compile(Storing("1"), {{"max_source_size", 10}})), "max_source_size");
  CHECK_HOLDS(Failure(compile(Storing(std::string(5000, '(')), {})), "kernel.cu:2",
              "max_nesting=4096");
  CHECK(compile(Storing(std::string(1500, '(') + "1" + std::string(1500, ')')), {}));
  const std::string log =
      Failure(compile(Storing(std::string(9000, 'x')), {{"max_log_size", 500}}));
  CHECK((log.size() < 600 && Contains(log, "max_log_size")));
  std::string macros = "#define M0 1\n";
  for (int i = 1; i < 60; ++i) macros += Fmt("#define M{0} M{1} + M{1}\n", i, i - 1);
  CHECK_HOLDS(Failure(compile(Storing("M59", macros), {{"timeout", "0.5"}})), "nvrtc",
              "timeout=0.5");
}

TEST_CASE("brackets in literals and comments are not nesting") {
  const Options limit = {{"max_nesting", 3}};
  const std::string hidden = R"x(constexpr char a[] = {'(', '(', '(', '"'}, b[] = "\"((((";
    /* ((((
    */ constexpr char c[] = R"(
    ((((
    )";)x";
  CHECK(Compile(Storing("a[0] + b[0] + c[0]", hidden), limit));
  CHECK_HOLDS(Failure(Compile(Storing("'\"' + ((((1))))"), limit)), "max_nesting=3");
  CHECK_HOLDS(Failure(Compile(Storing("N", "#define N ((((1))))"), limit)), "max_nesting=3");
  CHECK_HOLDS(Failure(Compile(Source::Ir("; /* ((((\n[[[["), limit)), "kernel.ll:2: brackets");
}

TEST_CASE("a limit holds whatever the cache has seen") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home);
  const Source source = Storing("(((1)))", "#warning " + std::string(900, 'x'));
  const auto compile = [&](Options options) {
    return compiler.Compile(source, Sm90(), {std::move(options)});
  };
  CHECK(Must(compile({{"max_log_size", 500}})).log().size() < 600);
  CHECK(Must(compile({})).log().size() > 900);
  CHECK_HOLDS(Failure(compile({{"max_nesting", 2}})), "max_nesting=2");
  CHECK_HOLDS(Failure(compile({{"max_source_size", 10}})), "max_source_size");
}

}  // namespace kiln::test
