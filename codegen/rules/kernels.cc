#include "kiln/codegen/rules/kernels.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/device_library.h"
#include "kiln/artifact/kernel_names.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_module.h"
#include "kiln/config/flags.h"

namespace kiln {
namespace {

constexpr size_t kDigestDigits = 12;

// Adds the kernels of one cubin or PTX, with the most that each uses. False if it is neither.
bool AddResources(std::string_view image, std::map<std::string, NamedKernel>& kernels) {
  if (LooksLikePtx(image)) {
    const Result<Ptx> ptx = ReadPtx(PtxText(image));
    if (!ptx) return false;
    for (const Ptx::Entry& entry : ptx->entries) kernels.try_emplace(entry.info.name);
    return true;
  }
  Result<Cubin> cubin = ReadCubin(image);
  if (!cubin) return false;
  for (const KernelInfo& info : cubin->kernels) {
    NamedKernel& kernel = kernels[info.name];
    kernel.registers = std::max(kernel.registers, info.registers);
    kernel.local_bytes = std::max(kernel.local_bytes, info.local_bytes);
    kernel.spills = std::max(kernel.spills, cubin->spills[info.name]);
  }
  return true;
}

}  // namespace

Digest IdentityOf(std::span<const Source> sources, const Goal& goal, const CallPolicy& policy) {
  if (policy.policy.IsSet(option::kSourceIdentity)) {
    // A link passes on the identity of the IR that its input was made of.
    const std::string given = policy.policy.Get(option::kSourceIdentity);
    return Digest::FromHex(given).value_or(Hash(given));
  }
  Hasher hasher;
  for (const Source& source : sources) {
    const std::string_view bytes = source.bytes;
    const size_t tail = source.format == Format::kPtx ? DebugTail(bytes).size() : 0;
    hasher.Add(bytes.substr(0, bytes.size() - tail));
    for (const Source::Header& header : source.headers) hasher.Add(header.text);
  }
  // A tuner's candidates may differ only in their macros.
  for (const Setting& setting : policy.settings.list) {
    if (setting.name == option::kDefineMacro) hasher.Add(Join(setting.values, "\n"));
  }
  for (const GivenFlag& flag :
       ReadFlags(goal.command ? goal.command->arguments : Strings(), Tool::kNvcc)) {
    if (flag.option == option::kDefineMacro.name) hasher.Add(flag.value.value_or(""));
  }
  return hasher.digest();
}

NamedKernel NameKernel(const std::string& symbol, const Digest& identity, const CallPolicy& policy,
                       const std::string& expression) {
  const Digest digest = Hasher().Add(identity).Add(StableSymbol(symbol)).digest();
  NamedKernel kernel = {.name = symbol,
                        .cpp_name = Demangle(symbol).value_or(CppName()).name,
                        .digest = digest.Hex().substr(0, kDigestDigits)};
  if (!policy.HasRules()) return kernel;
  KernelMatcher matcher(symbol, kernel.digest);
  if (!expression.empty()) matcher.AddName(expression);
  for (const Setting& rule : policy.settings.rules) {
    if (matcher.Matches(rule.kernel) && !Contains(kernel.rules, rule.kernel)) {
      kernel.rules.push_back(rule.kernel);
    }
  }
  return kernel;
}

std::optional<std::vector<NamedKernel>> KernelsOf(std::string_view image,
                                                  std::span<const LoweredName> names,
                                                  const Digest& identity,
                                                  const CallPolicy& policy) {
  std::map<std::string, NamedKernel> resources;
  if (SniffLibrary(image)) {
    const Result<Strings> images = UnpackAll(image);
    const auto add = [&](const std::string& each) { return AddResources(each, resources); };
    if (!images || !std::ranges::all_of(*images, add)) return std::nullopt;
  } else if (!AddResources(image, resources)) {
    return std::nullopt;
  }
  std::vector<NamedKernel> kernels;
  for (const auto& [symbol, used] : resources) {
    const auto name = std::ranges::find(names, symbol, &LoweredName::symbol);
    NamedKernel& kernel = kernels.emplace_back(
        NameKernel(symbol, identity, policy, name != names.end() ? name->expression : ""));
    kernel.registers = used.registers;
    kernel.local_bytes = used.local_bytes;
    kernel.spills = used.spills;
  }
  return kernels;
}

Strings ForeignFunctionsOf(std::string_view image) {
  const Result<Strings> parts =
      SniffLibrary(image) ? UnpackAll(image) : Strings{std::string(image)};
  std::set<std::string> names;
  for (const std::string& part : parts ? *parts : Strings()) {
    if (const Result<Cubin> cubin = ReadCubin(part)) {
      names.insert(cubin->undefined.begin(), cubin->undefined.end());
    } else if (const std::optional<PtxModule> module = ReadPtxModule(PtxText(part))) {
      for (const PtxDeclaration& each : module->declarations) {
        if (each.symbol.is_function && !each.is_kernel &&
            each.symbol.linkage == Symbol::Linkage::kUndefined) {
          names.insert(each.symbol.name);
        }
      }
    }
  }
  std::erase_if(names, DriverSupplies);
  return {names.begin(), names.end()};
}

std::vector<Setting> RulesFor(const NamedKernel& kernel, const CallPolicy& policy) {
  std::vector<Setting> rules;
  std::ranges::copy_if(policy.settings.rules, std::back_inserter(rules),
                       [&](const Setting& rule) { return Contains(kernel.rules, rule.kernel); });
  return rules;
}

}  // namespace kiln
