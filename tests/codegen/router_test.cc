// Routing is pure, so these backends are only declarations, and no toolkit is needed.
#include "kiln/codegen/routing/router.h"

#include "kiln/tests/helpers.h"

namespace kiln::test {
namespace {

using enum Format;

constexpr uint32_t kMachineCode = KILN_FORMAT_CUBIN | KILN_FORMAT_OBJECT;
constexpr uint32_t kAnyOutput = kMachineCode | KILN_FORMAT_PTX | KILN_FORMAT_LTOIR;
const Declaration kBackends[] = {
    {.name = "compiler", .reads = KILN_FORMAT_CUDA, .writes = kAnyOutput},
    {.name = "spare", .reads = KILN_FORMAT_CUDA, .writes = KILN_FORMAT_PTX},
    {.name = "lowerer",
     .reads = KILN_FORMAT_IR | KILN_FORMAT_PREPARED_IR,
     .writes = KILN_FORMAT_PTX},
    {.name = "preparer", .reads = KILN_FORMAT_IR, .writes = KILN_FORMAT_PREPARED_IR},
    {.name = "assembler", .reads = KILN_FORMAT_PTX, .writes = kMachineCode},
    {.name = "linker",
     .reads = KILN_FORMAT_PTX | KILN_FORMAT_LTOIR | KILN_FORMAT_OBJECT,
     .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_PTX,
     .links = true},
    {.name = "rewriter", .reads = KILN_FORMAT_CUDA, .writes = KILN_FORMAT_CUDA},
};

// The steps if each first candidate succeeds, as "backend:output" with the spare ones after "|".
std::string Route(std::vector<Format> formats, const Options& options = {}, const Goal& goal = {},
                  bool through_ptx = false) {
  const OptionTable table;
  Settings settings;
  Must(settings.Add(AtLayer(options, Layer::kCall), table));
  std::vector<const Declaration*> backends;
  for (const Declaration& backend : kBackends) backends.push_back(&backend);
  const Result<Router> router = Router::Create(
      backends, formats, {90}, goal, Must(Policy::Merge(table, settings.list)), through_ptx);
  if (!router) return router.error().message;
  Strings steps;
  const auto take = [&](const Choice& choice) {
    const std::optional<Candidate> first = choice.option ? choice.named : choice.able.at(0);
    REQUIRE(first);
    steps.push_back(Fmt("{}{}:{}", first->preparer != nullptr ? "preparer+" : "",
                        first->backend->name, FormatName(first->output)));
    if (!choice.option && choice.able.size() > 1)
      steps.back() += "|" + choice.able[1].backend->name;
    return first->output;
  };
  for (Format& format : formats) {
    for (bool is_untouched = true; const auto choice = router->NextForOne(format, is_untouched);
         is_untouched = false) {
      format = take(*choice);
    }
  }
  while (const auto choice = router->NextForAll(formats)) formats = {take(*choice)};
  return Join(steps, ", ");
}

}  // namespace

TEST_CASE("a route follows from the formats and the order of preference") {
  CHECK(Route({kCuda}) == "compiler:cubin|spare");
  CHECK(Route({kIr}) == "preparer+lowerer:PTX, assembler:cubin|linker");
  CHECK(Route({kCuda, kPtx}) == "compiler:relocatable cubin|spare, linker:cubin");
  CHECK(Route({kPtx}, {}, {.output = kPtx}) == "");
}

TEST_CASE("options shape the route") {
  CHECK(Route({kCuda}, {{"lto", true}}) == "compiler:LTO IR|spare, linker:cubin");
  CHECK(Route({kCuda}, {{"rdc", true}}) == "compiler:relocatable cubin|spare");
  CHECK(Route({kCuda}, {{"rdc", true}}, {.is_link = true}) == "compiler:cubin|spare");
  CHECK(Route({kLtoIr}, {}, {}, /*through_ptx=*/true) == "linker:PTX, assembler:cubin|linker");
}

TEST_CASE("a named backend has no rival, and may rewrite its input") {
  CHECK(Route({kCuda}, {{"backend", "spare"}, {"assembler", "linker"}}) ==
        "spare:PTX, linker:cubin");
  CHECK(Route({kCuda}, {{"backend", "rewriter"}}) == "rewriter:CUDA source, compiler:cubin|spare");
  CHECK(Route({kPtx}, {{"backend", "linker"}}) == "linker:cubin");
  CHECK(Route({kPtx}, {{"backend", "assembler"}}, {.output = kPtx}) == "");
  CHECK_HOLDS(Route({kCuda}, {{"backend", "absent"}}), "absent (from the call)", "compiler, spare");
}

TEST_CASE("a device that is newer than the toolkit gets PTX, unless its arch was named") {
  const Strings known = {"80", "90"};
  CHECK(Must(ChooseArch({"sm_120", true}, known)).Name() == "compute_90");
  CHECK(Must(ChooseArch({"sm_90", true}, known)).Name() == "sm_90");
  CHECK(Must(ChooseArch({"sm_120", false}, known)).Name() == "sm_120");
}

}  // namespace kiln::test
