#include <atomic>

#include "faulty.h"

namespace kiln::test {

TEST_CASE("equal requests compile once, across threads and compilers") {
  const Faulty faulty;
  const std::array compilers = {faulty.Make(), faulty.Make()};
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (size_t t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      for (size_t i = 0; i < 6; ++i)
        CHECK(compilers[t % 2].Compile(Source::Cuda(Fmt("slow {}", (i + t) % 6))));
    });
  }
  threads.clear();
  CHECK(faulty.Runs().size() == 6);
}

TEST_CASE("a batch keeps its order, reports each end once, and one failure spoils no other") {
  const Scratch home;
  const Compiler compiler = CompilerIn(home, {{"workers", 3}});
  std::vector<Source> sources;
  sources.reserve(9);
  for (int i = 0; i < 9; ++i)
    sources.push_back(
        Storing(i == 4 ? "absent" : std::to_string(100 + i), "#include <cuda_fp16.h>"));
  auto beside = compiler.CompileAsync(sources[0], Sm90(), {.emit = Emit::kPtx});
  std::vector<int> ends(sources.size());
  const auto results = compiler.CompileMany(sources, Sm90(), {.emit = Emit::kPtx},
                                            [&](size_t i, const auto&) { ++ends[i]; });
  CHECK(ends == std::vector(sources.size(), 1));
  for (size_t i = 0; i < results.size(); ++i) {
    CHECK_HOLDS(i == 4 ? Failure(results[i]) : Must(results[i]).image(),
                i == 4 ? "absent" : Fmt(", {};", 100 + i));
  }
  CHECK(Must(beside.get()).image() == results[0]->image());
}

TEST_CASE("clearing the cache while it is in use harms no compile") {
  const Faulty faulty;
  const Compiler compiler = faulty.Make({{"memory_cache_size", 0}});
  const std::jthread clearer([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) {
      if (i % 2 == 0) RemoveTree(faulty.home / "kiln");
      std::ignore = compiler.PruneCache("0");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  });
  std::vector<Source> sources;
  sources.reserve(200);
  for (int i = 0; i < 200; ++i) sources.push_back(Source::Cuda(std::to_string(i % 20)));
  for (const Result<Artifact>& result : compiler.CompileMany(sources))
    CHECK(Must(result).kernels().size() == 1);
}

}  // namespace kiln::test
