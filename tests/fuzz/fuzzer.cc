// libFuzzer targets for the parsers that Kiln wrote. FUZZ_TARGET picks one.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "kiln/artifact/bundle.h"
#include "kiln/artifact/device_library.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_merge.h"
#include "kiln/backends/llvm/ir_text.h"
#include "kiln/backends/nvrtc/preamble/preamble.h"
#include "kiln/backends/nvrtc/spread/helpers.h"
#include "kiln/backends/nvrtc/spread/join.h"
#include "kiln/backends/nvrtc/stand_ins/uses.h"
#include "kiln/codegen/cache/entry.h"
#include "kiln/config/policy.h"
#include "kiln/config/target.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

void Require(bool holds) {
  if (!holds) abort();
}

auto CountLines(std::string_view text) { return std::ranges::count(text, '\n'); }

Result<Policy> Merge(const Options& options, Layer layer) {
  const OptionTable table;
  Settings settings;
  KILN_TRY(settings.Add(AtLayer(options, layer), table));
  return Policy::Merge(table, settings.list);
}

void Targets(const std::string& text) {
  const Result<Target> target = Target::Parse(text);
  const Result<Policy> policy =
      target ? Merge(target->attributes(), Layer::kTarget) : target.error();
  if (!policy) return;
  for (const OptionSpec& spec : BuiltinOptions())
    Require(!spec.Is(kTrusted) || !policy->IsSet(spec.name));
}

void ExtraOptions(const std::string& text) {
  std::ignore = Merge({{"extra_options", text}}, Layer::kCall);
  if (const Result<Strings> words = ShellSplit(text))
    Require(*ShellSplit(ShellJoin(*words)) == *words);
}

void Images(const std::string& bytes) {
  std::ignore = Artifact::Parse(bytes);
  std::ignore = ReadDeviceLibrary(bytes);
  std::ignore = MergePtx({std::string(bytes), std::string(bytes)});
  std::ignore = CapRegisters(bytes, 32, nullptr);
}

// The checksums are made right, or no input would get past them.
void Bundles(const std::string& bytes) {
  const Result<Bundle> bundle = Bundle::Parse(Seal(bytes));
  if (bundle) Require(Bundle::Parse(bundle->Serialize()).ok());
}

void Entries(const std::string& bytes) {
  Digest key;
  std::ignore = Decode(std::string_view(bytes).substr(0, sizeof(key)), key);
  const std::string sealed = Seal(bytes);
  if (const auto stored = StoredEntry::Parse(key, sealed)) EntryDecoder().Decode(*stored);
}

void IrLiterals(const std::string& text) {
  Require(CountLines(ir::RespellFloats(text)) == CountLines(text));
  Require(CountLines(ir::FilterFastMathFlags(text, [](auto) { return false; })) ==
          CountLines(text));
  ir::UsesOpaquePointers(text);
}

void Preambles(const std::string& text) {
  for (const nvrtc::Cut& cut : nvrtc::FindCuts(text)) {
    Require(text[cut.offset - 1] == '\n' &&
            std::cmp_less_equal(cut.open_conditionals, CountLines(text)));
    Require(nvrtc::BodyAt(text, cut, "h").ends_with(text.substr(cut.offset)));
  }
  if (const Result<nvrtc::Survey> survey = nvrtc::Survey::Of(text, {})) {
    std::ignore = nvrtc::CheckUsesOfLibcudacxx(*survey, "");
    nvrtc::Helpers helpers(*survey);
    for (Result<size_t> at = size_t{0}; at && *at < survey->tokens().size();)
      at = helpers.Read(*at);
    std::ignore = helpers.Finish();
  }
  nvrtc::JoinPtx({text});
  nvrtc::JoinDiagnostics({text}, "k.cu", 1);
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const name = getenv("FUZZ_TARGET");
  static const auto target =
      std::map<std::string, void (*)(const std::string&)>{
          {"targets", kiln::Targets},    {"extra_options", kiln::ExtraOptions},
          {"images", kiln::Images},      {"bundles", kiln::Bundles},
          {"entries", kiln::Entries},    {"ir_literals", kiln::IrLiterals},
          {"preambles", kiln::Preambles}}
          .at(name != nullptr ? name : "images");
  target({data, data + size});
  return 0;
}
