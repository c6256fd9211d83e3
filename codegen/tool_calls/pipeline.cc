#include "kiln/codegen/tool_calls/pipeline.h"

#include <algorithm>

#include "kiln/artifact/image.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_tokens.h"
#include "kiln/backends/common/approximations.h"
#include "kiln/config/option_table.h"

namespace kiln {
namespace {

constexpr size_t kMostProducts = 1 << 20;

// Programs strip the NUL and the white space from PTX.
Digest DigestOfProduct(std::string_view bytes) { return Hash(Trim(PtxText(bytes))); }

void Settle(std::vector<SettledOption>& all, OptionName key, std::string value,
            std::string unreached = "") {
  const auto is_same = [&](const SettledOption& each) {
    return each.name == key && each.value == value && each.unreached == unreached;
  };
  if (std::ranges::none_of(all, is_same))
    all.push_back({key.name, std::move(value), std::move(unreached)});
}

void SettleApproximations(std::string_view code, const char* where,
                          std::vector<SettledOption>& all) {
  for (const std::string& name : FindApproximations(code)) {
    const std::string what = Fmt("{}, which the program's own {} spells out", name, where);
    if (Contains(name, "div") || name.starts_with("rcp")) {
      Settle(all, option::kPrecDiv, "true", what);
    } else if (name.starts_with("sqrt")) {
      Settle(all, option::kPrecSqrt, "true", what);
    } else {
      Settle(all, option::kFastMath, "false", what);
    }
  }
}

// PTX is as precise as its instructions say, and no flag makes it otherwise.
void SettlePtx(std::string_view ptx, std::vector<SettledOption>& all) {
  std::set<std::string_view> words;
  for (PtxTokens tokens(ptx); !tokens.peek().empty(); tokens.Next()) {
    if (Contains(tokens.peek(), ".f")) words.insert(tokens.peek());
  }
  std::string instructions;
  for (const std::string_view word : words) {
    instructions.append(word) += ' ';
    if (word.starts_with("fma.") || word.starts_with("mad.")) {
      Settle(all, option::kFma, "false",
             "the fma instructions that the program's own PTX spells out");
    }
    if (Contains(word, ".ftz") && !Contains(word, ".approx")) {
      Settle(all, option::kFtz, "false",
             "the .ftz instructions that the program's own PTX spells out");
    }
  }
  SettleApproximations(instructions, "PTX", all);
  for (const BoolKey key : {option::kFastMath, option::kFtz}) Settle(all, key, "false");
  for (const BoolKey key : {option::kPrecDiv, option::kPrecSqrt}) Settle(all, key, "true");
}

void SettleIr(std::string_view ir, std::vector<SettledOption>& all) {
  Settle(all, option::kFastMath, "false");
  if (SniffFormat(ir) != Format::kIr) {
    std::string calls;
    for (const std::string_view line : Lines(ir)) {
      if (Contains(line, "call ") && !Trim(line).starts_with(';')) calls += line;
    }
    if (Contains(calls, "@llvm.fmuladd.")) {
      Settle(all, option::kFma, "false", "the calls of llvm.fmuladd in the program's own IR");
    }
    if (Contains(ir, R"("unsafe-fp-math"="true")")) {
      const char* what = "the functions that the program's own IR marks with unsafe-fp-math";
      for (const BoolKey key : {option::kFastMath, option::kFma}) Settle(all, key, "false", what);
      for (const BoolKey key : {option::kPrecDiv, option::kPrecSqrt})
        Settle(all, key, "true", what);
    }
    if (Contains(ir, R"("nvptx-f32ftz"="true")")) {
      Settle(all, option::kFtz, "false",
             "the functions that the program's own IR marks with nvptx-f32ftz");
    }
    return SettleApproximations(calls, "IR", all);
  }
  for (const BoolKey key : {option::kFastMath, option::kFma}) {
    Settle(all, key, "false", "any fast-math flags in the program's own bitcode");
  }
}

void SettleCompiled(const Source& input, std::vector<SettledOption>& all) {
  const std::string what =
      Fmt("the program's own {}, which is compiled already", FormatName(input.format));
  // A link decides the rest of the arithmetic again.
  for (const BoolKey key : {option::kFastMath, option::kPrecSqrt}) Settle(all, key, "", what);
  if (input.format == Format::kLtoIr) return;
  for (const BoolKey key : {option::kFtz, option::kPrecDiv, option::kFma})
    Settle(all, key, "", what);
}

}  // namespace

void Products::Add(std::string_view bytes, const Digest& identity) {
  const Digest digest = DigestOfProduct(bytes);
  const std::scoped_lock lock(mutex_);
  if (identities_.size() >= kMostProducts) identities_.clear();
  identities_[digest] = identity;
}

std::optional<Digest> Products::IdentityOf(std::string_view bytes) const {
  const Digest digest = DigestOfProduct(bytes);
  const std::scoped_lock lock(mutex_);
  const auto found = identities_.find(digest);
  return found != identities_.end() ? std::optional(found->second) : std::nullopt;
}

void Products::Defer(const std::string& setting, const Digest& identity) {
  const std::scoped_lock lock(mutex_);
  deferred_[identity.Hex()].insert(setting);
}

void Products::NoteMachineCode(std::span<const Source> inputs) {
  for (const Source& input : inputs) {
    const std::optional<Digest> identity = IdentityOf(input.bytes);
    const std::scoped_lock lock(mutex_);
    if (identity) {
      assembled_.merge(deferred_[identity->Hex()]);
      deferred_.erase(identity->Hex());
    } else if (input.format == Format::kPtx || input.format == Format::kLtoIr) {
      has_seen_other_code_ = true;
    }
  }
}

Strings Products::StillDeferred() const {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> waiting;
  for (const auto& [identity, settings] : deferred_) {
    std::ranges::set_difference(settings, assembled_, std::inserter(waiting, waiting.end()));
  }
  return has_seen_other_code_ ? Strings() : Strings(waiting.begin(), waiting.end());
}

bool IsForLaterTool(std::string_view option, Format output) {
  if (output == Format::kLtoIr && option == option::kMaxRegisterCount) return true;
  return (output == Format::kLtoIr || output == Format::kPtx) &&
         IsOneOf(option,
                 "ptxas_options optimization_level verbose split_compile split_compile_extended "
                 "optimize_unused_variables");
}

std::vector<SettledOption> SettledOptions(std::span<const Source> inputs,
                                          const Products& products) {
  std::vector<SettledOption> all;
  const bool is_ir = std::ranges::count(inputs, Format::kIr, &Source::format) > 0;
  for (const Source& input : inputs) {
    // libdevice follows libNVVM's flags, and the device runtime has no arithmetic.
    if (input.format == Format::kLibrary && (is_ir || Contains(input.name, "cudadevrt"))) continue;
    if (products.IdentityOf(input.bytes)) {
      for (const OptionSpec& spec : BuiltinOptions()) {
        if (!IsForLaterTool(spec.name, input.format)) Settle(all, {spec.name.c_str()}, "");
      }
    } else if (input.format == Format::kPtx) {
      SettlePtx(input.bytes, all);
    } else if (input.format == Format::kIr) {
      SettleIr(input.bytes, all);
    } else if (input.format != Format::kCuda) {
      SettleCompiled(input, all);
    }
  }
  return all;
}

}  // namespace kiln
