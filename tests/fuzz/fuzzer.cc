// libFuzzer targets for the parsers that Kiln wrote. FUZZ_TARGET picks one.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "kiln/artifact/bundle.h"
#include "kiln/artifact/device_library.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_merge.h"
#include "kiln/backends/common/ir_arithmetic.h"
#include "kiln/backends/llvm/ir_text.h"
#include "kiln/backends/nvrtc/preamble/preamble.h"
#include "kiln/backends/nvrtc/preamble/type_aliases.h"
#include "kiln/backends/nvrtc/spread/helpers.h"
#include "kiln/backends/nvrtc/spread/join.h"
#include "kiln/backends/nvrtc/stand_ins/uses.h"
#include "kiln/codegen/cache/entry.h"
#include "kiln/codegen/request/judge.h"
#include "kiln/codegen/tool_calls/messages.h"
#include "kiln/codegen/tool_calls/tool_request.h"
#include "kiln/config/flags.h"
#include "kiln/config/policy.h"
#include "kiln/config/target.h"
#include "kiln/cxx/macro_table.h"
#include "kiln/cxx/name_uses.h"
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

// Each line is one word.
void CommandLines(const std::string& text) {
  const Strings words = Split(text, "\n");
  const auto require_every_word = [&](const std::vector<GivenFlag>& flags) {
    Strings read;
    for (const GivenFlag& flag : flags) Append(read, flag.words);
    Require(read == words);
  };
  require_every_word(ReadFlagsLeniently(words));
  for (const Tool tool : {Tool::kNvrtc, Tool::kNvcc, Tool::kPtxas}) {
    require_every_word(ReadFlags(words, tool));
    const Result<CommandLine> exact = CommandLine::Parse(tool, words);
    Require(CommandLine::Parse(tool, words, /*is_lenient=*/true).ok() || !exact);
    if (!exact || tool != Tool::kNvrtc) continue;
    const Result<Policy> policy = Merge(exact->options, Layer::kHost);
    Require(policy && policy->Get(option::kExtraOptions).empty());
  }
}

// The text is a message to `kiln exec`, or else one of NVRTC's flags on each line.
void ToolCalls(const std::string& text) {
  ToolCall call = DecodeToolCall(text).value_or(ToolCall{.arguments = Split(text, "\n")});
  call.tool = Tool::kNvrtc;  // The others would read a file that the input names.
  const Result<CommandLine> line = CommandLine::Parse(call.tool, call.arguments, true);
  if (!line) return;
  const OptionTable table;
  const Result<Request> request =
      RequestOf(NvrtcAdapter(), {call, *line, 13000}, *CallPolicy::Create(table, {}));
  Settings settings;
  if (!request || !settings.Add(AtLayer(request->layers.defaults, Layer::kCall), table)) return;
  const Result<CallPolicy> policy = CallPolicy::Create(table, std::move(settings));
  if (!policy) return;
  Require(JudgeBypass(*policy, text).warnings.size() == policy->overrides.size());
  const Facts facts = {.ending = Ending::kDone, .record = std::make_shared<const Record>()};
  const Verdict verdict = Judge(*policy, {}, {}, facts, 0);
  Require(verdict.error.has_value() == (policy->strict && !verdict.no_effect.empty()));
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
  const std::string sealed = Seal(bytes);
  if (const auto stored = StoredEntry::Parse(sealed)) EntryDecoder().Decode(*stored);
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
    nvrtc::MoveAliases(text.substr(0, cut.offset), {});
  }
  cxx::NameUses().Add(text, {"T"});
  if (const auto summary = cxx::MacroSummary::Of(text)) {
    cxx::MacroTable macros;
    macros.Add(std::make_shared<const cxx::MacroSummary>(*summary));
    const auto reached = macros.Reach({&summary->code}, {"__FILE__"});
    for (const std::string& word : summary->code.words) Require(reached.contains(word));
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
          {"targets", kiln::Targets},     {"extra_options", kiln::ExtraOptions},
          {"images", kiln::Images},       {"bundles", kiln::Bundles},
          {"entries", kiln::Entries},     {"ir_literals", kiln::IrLiterals},
          {"preambles", kiln::Preambles}, {"command_lines", kiln::CommandLines},
          {"tool_calls", kiln::ToolCalls}}
          .at(name != nullptr ? name : "images");
  target({data, data + size});
  return 0;
}
