#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("an outside plugin is chosen in kiln.toml, and its option works like any other") {
  const Scratch home;
  home.Write("config/kiln/kiln.toml", Fmt("plugins = '{}'\nbackend = 'tiler'\ntile_size = 77\n",
                                          RealPath("examples/plugin/libtiler.so")));
  const Compiler compiler = CompilerIn(home);
  const auto compile = [&](const Source& source, const std::string& attributes) {
    return compiler.Compile(source, Must(Target::Parse("compute_90 " + attributes)));
  };
  const Artifact artifact = Must(compile(Storing("TILE"), ""));
  CHECK(artifact.route() == Strings{"tiler", "nvrtc"});
  CHECK(artifact.warnings().empty());
  CHECK_HOLDS(artifact.image(), ", 77;");
  CHECK_HOLDS(Must(compile(Storing("TILE"), "-tile_size=55")).image(), ", 55;");
  CHECK_HOLDS(Failure(compile(Storing("TILE"), "-tile_size=0")), "tiler", "must be positive");
  CHECK_HOLDS(Failure(compile(Storing("TILE"), "-tile_size=big")), "tile_size", "whole number");
  CHECK_HOLDS(WarningsOf(Must(compile(Storing("1"), "-backend=nvrtc"))), "tile_size=77",
              "kiln.toml:3");

  const size_t workers = Children().size();
  const Compiler second = CompilerIn(home);
  CHECK(Must(second.Compile(Storing("TILE"), Must(Target::Parse("compute_90")))).cache() ==
        CacheStatus::kHit);
  CHECK(Children().size() == workers);
}

TEST_CASE("a plugin that was built against the first release's header works, and is never stale") {
  const Scratch home;
  const auto compile = [&](const char* by_step, const char* by_getenv) {
    const Compiler compiler =
        CompilerIn(home, {{"plugins", "tests/backends/libfirst_release.so"}, {"backend", "first"}},
                   {{"BY_STEP", by_step}, {"BY_GETENV", by_getenv}});
    return Must(compiler.Compile(Storing("BY_STEP + BY_GETENV"), Sm90(), {.emit = Emit::kPtx}));
  };
  CHECK_HOLDS(compile("100", "1").image(), ", 101;");
  CHECK_HOLDS(compile("200", "1").image(), ", 201;");
  CHECK_HOLDS(compile("200", "2").image(), ", 202;");
  const Artifact again = compile("100", "1");
  CHECK(again.cache() == CacheStatus::kHit);
  CHECK(again.route() == Strings{"first", "nvrtc"});
  CHECK(again.warnings() == Strings{"the plugin's own words"});
}

TEST_CASE("what is no plugin of this version is refused by name") {
  const Scratch home;
  const auto refusal = [&](const std::string& path) {
    return Failure(Compiler::Create(ConfigIn(home, {{"plugins", path}})));
  };
  CHECK_HOLDS(refusal("tests/backends/libfuture.so"), "libfuture.so", "ABI version 2", "version 1");
  CHECK_HOLDS(refusal(home.Write("text.so", "no library")), "text.so");
  CHECK_HOLDS(refusal(home / "absent.so"), "absent.so");
}

}  // namespace kiln::test
