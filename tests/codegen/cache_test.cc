#include <sys/resource.h>

#include <random>
#include <set>

#include "kiln/codegen/engine.h"
#include "kiln/codegen/request/key.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("a hit repeats the log and the warnings, and starts no worker") {
  const Scratch home;
  const Source source = Source::Cuda("__global__ void k() { int unused; }");
  const auto compile = [&](const Compiler& compiler) {
    return Must(compiler.Compile(source, Sm90(), {{{"use_libdevice", true}}}));
  };
  const Artifact miss = compile(CompilerIn(home));
  CHECK(miss.cache() == CacheStatus::kMiss);
  CHECK_HOLDS(miss.log() + WarningsOf(miss), "unused", "use_libdevice");

  for (const char* folder : {"kiln", "kiln/v1/entries", "kiln/v1/work"}) {
    CHECK(Stat(home / folder).value_or(FileStatus()).permissions == 0700);
  }
  const std::string entry = ListFolder(home / "kiln/v1/entries").at(0);
  CHECK(Stat(home / "kiln/v1/entries/" + entry).value_or(FileStatus()).permissions == 0600);

  const size_t workers = Children().size();
  const Compiler later = CompilerIn(home);
  for (const char* tier : {"disk", "memory"}) {
    CAPTURE(tier);
    const Artifact hit = compile(later);
    CHECK(hit.cache() == CacheStatus::kHit);
    CHECK((hit.image() == miss.image() && hit.log() == miss.log() &&
           hit.warnings() == miss.warnings()));
    RemoveTree(home / "kiln");
  }
  CHECK(Children().size() == workers);
}

TEST_CASE("no_cache, side effects and the clock bypass the cache") {
  const Scratch home;
  CHECK(Must(Compile(Storing("1"), {{"no_cache", true}})).cache() == CacheStatus::kOff);
  CHECK(Must(Compile(Storing("1"), {{"fdevice_time_trace", home / "trace"}})).cache() ==
        CacheStatus::kOff);
  CHECK(IsFile(home / "trace.json"));
  for (int i = 0; i < 2; ++i)
    CHECK(Must(Compile(Storing("__TIME__[7]"))).cache() == CacheStatus::kMiss);
}

TEST_CASE("a damaged entry is a miss and one warning, and is then mended") {
  const Scratch home;
  const auto compile = [&] { return Must(CompilerIn(home).Compile(Storing("1"), Sm90())); };
  const std::string image = compile().image();
  const std::string entry = "kiln/v1/entries/" + ListFolder(home / "kiln/v1/entries").at(0);
  const std::string bytes = Must(ReadFile(home / entry));
  for (const std::string& damaged :
       {std::string(), bytes.substr(0, 100), ReplaceAll(bytes, "ELF", "ELG")}) {
    home.Write(entry, damaged);
    const Artifact artifact = compile();
    CHECK((artifact.cache() == CacheStatus::kMiss && artifact.image() == image));
    CHECK_HOLDS(WarningsOf(artifact), "damaged");
  }
  CHECK(compile().cache() == CacheStatus::kHit);
}

TEST_CASE("a disk that cannot be used costs one warning") {
  const Scratch home;
  Options options;
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  SUBCASE("read-only") { options = {{"cache_dir", "/proc/kiln"}}; }
  SUBCASE("open to others") {
    Must(MakeFolders(home / "kiln"));
    SetPermissions(home / "kiln", 0777);
  }
  SUBCASE("full") {
    const rlimit small = {2048, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  const Compiler compiler = CompilerIn(home, options);
  const auto results =
      std::array{compiler.Compile(Storing("1"), Sm90()), compiler.Compile(Storing("2"), Sm90())};
  setrlimit(RLIMIT_FSIZE, &before);
  CHECK_HOLDS(WarningsOf(Must(results[0])), "trouble with the cache");
  CHECK(Must(results[1]).warnings().empty());
  CHECK(ListFolder(home / "kiln/v1/entries").empty());
}

TEST_CASE("the disk stays under its cap, and drops what was used least recently") {
  const Scratch home;
  DiskStore disk(home.path(), 10'000, DiskStore::Use::kShared);
  const std::string other = home.Write("v1/entries/notes.txt", "not Kiln's");
  for (uint64_t i = 0; i < 30; ++i) {
    Must(disk.Put(Digest{0, i}, std::string(1000, 'x'), {}));
    std::this_thread::sleep_for(std::chrono::milliseconds(12));  // Past a tick of the files' clock.
    CHECK(Must(disk.Get(Digest{0, 0}, {})));
    CHECK(disk.Usage().entry_bytes <= 10'000);
  }
  CHECK_FALSE(Must(disk.Get(Digest{0, 1}, {})));
  CHECK(Must(disk.Get(Digest{0, 29}, {})));
  home.Write("v1/work/" + Digest().Hex() + ".pch", std::string(9000, 'x'));
  disk.CountWorkFiles();
  CHECK(disk.Usage().entry_bytes + disk.Usage().work_bytes <= 10'000);
  Must(disk.Prune(0));
  CHECK((disk.Usage().entries == 0 && IsFile(other)));
}

TEST_CASE("property: requests have one key exactly when they differ in nothing that counts") {
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
  const auto pick = [&](const Strings& choices) { return choices[random() % choices.size()]; };
  std::map<std::string, std::string> key_of_request;
  std::set<std::string> keys;
  for (int round = 0; round < 4000; ++round) {
    // Texts that run into each other when joined.
    const Strings texts = {"a", "aa"};
    Source source = Source::Cuda(pick(texts), pick(texts));
    if (random() % 2 == 0) source.headers.push_back({"a", pick(texts)});
    if (random() % 2 == 0) source.name_expressions.emplace_back("a");
    const Goal goal = {.arch = pick({"sm_90", "sm_90a"}), .is_link = random() % 2 == 0};
    const std::string fast = pick({"true", "false"}), macros = pick({"-DA -DB", "-DB -DA", "-DAB"}),
                      tools = pick(texts);

    // The layer, the spelling and the options of Kiln's core do not count.
    const OptionTable table;
    Settings settings;
    Must(settings.Add(AtLayer({{pick({"fast_math", "USE-FAST-MATH"}), fast},
                               {"extra_options", macros},
                               {"timeout", random() % 9}},
                              random() % 2 == 0 ? Layer::kFile : Layer::kCall),
                      table));
    const KeyPart of_tools({{"tool", {tools}}}, {});
    const CallPolicy policy = Must(CallPolicy::Create(table, settings));
    Job job = {.sources = {&source, 1}, .goal = goal};
    AddKey(of_tools, policy.key, /*embeds_folder=*/false, job);
    const std::string key = job.key->Hex();
    const std::string request =
        Join({source.bytes, source.name, source.headers.empty() ? "" : source.headers[0].text,
              Join(source.name_expressions, ""), goal.arch, goal.is_link ? "link" : "", fast,
              macros, tools},
             "|");
    REQUIRE(key_of_request.emplace(request, key).first->second == key);
    keys.insert(key);
  }
  CHECK(keys.size() == key_of_request.size());
}

}  // namespace kiln::test
