#include "kiln/runtime/module.h"

#include "kiln/artifact/kernel_names.h"
#include "kiln/runtime/capture.h"
#include "kiln/runtime/loaded.h"
#include "kiln/support/text.h"

namespace kiln {

// One for each module of the bundle. A kernel keeps only its own loaded.
struct Module::Parts {
  std::vector<std::shared_ptr<LoadedModule>> all;
};

namespace {

using Part = std::shared_ptr<LoadedModule>;

struct Found {
  Part part;
  std::string name;  // What finds the kernel in each of the part's images.
};

Error NoSuchKernel(const std::vector<Part>& parts, std::string_view name) {
  constexpr size_t kMostListed = 8;
  Strings names;
  for (const Part& part : parts) {
    const Artifact& image = part->bundle().images()[0];
    for (const LoweredName& lowered : image.contents().names) names.push_back(lowered.expression);
    for (const KernelInfo& kernel : image.kernels()) names.push_back(kernel.name);
  }
  if (names.size() > kMostListed) {
    return Fail(ErrorCode::kNotFound, "the module has no kernel {}; the nearest of its {} is {}",
                name, names.size(), Nearest(name, names).name);
  }
  return Fail(ErrorCode::kNotFound, "the module has no kernel {}; it has {}", name,
              names.empty() ? "none" : Join(names, ", "));
}

// A symbol or a name expression comes before a C++ name.
Result<Found> Find(const std::vector<Part>& parts, std::string_view name) {
  std::vector<Found> found;
  for (const Part& part : parts) {
    for (const Artifact& image : part->bundle().images()) {
      if (FindBySymbol(image.kernels(), image.Symbol(name)) == nullptr) continue;
      found.push_back({part, std::string(name)});
      break;
    }
  }
  if (found.size() == 1) return found[0];
  if (!found.empty())
    return Invalid("{} modules have a kernel {}; use its symbol", found.size(), name);
  Strings meanings;
  for (const Part& part : parts) {
    for (const Artifact& image : part->bundle().images()) {
      for (const KernelInfo* kernel : FindByCppName(image.kernels(), name)) {
        const CppName known = *Demangle(kernel->name);
        std::string meaning = Fmt("{}({}) as {}", known.name, known.parameters, kernel->name);
        if (Contains(meanings, meaning)) continue;
        meanings.push_back(std::move(meaning));
        found.push_back({part, kernel->name});
      }
    }
  }
  if (found.empty()) return NoSuchKernel(parts, name);
  if (found.size() > 1) return Invalid("{} may mean {}", name, Join(meanings, ", or "));
  return found[0];
}

}  // namespace

Result<Module> Module::Load(const Artifact& artifact) {
  KILN_TRY(Bundle bundle, Bundle::Create({artifact}));
  return Load(std::move(bundle));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is released.
Result<Module> Module::Load(Bundle bundle) {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  ReleaseWhatGraphsHeld(*driver);
  auto parts = std::make_shared<Parts>();
  std::optional<Error> for_other_device;
  bool has_loaded = false;
  for (Bundle& module : bundle.modules()) {
    const Part& part =
        parts->all.emplace_back(std::make_shared<LoadedModule>(*driver, std::move(module)));
    const Result<const LoadedModule::Image*> image = part->Current();
    if (!image && image.error().code != ErrorCode::kUnsupported) return image.error();
    if (!image) for_other_device = image.error();
    has_loaded = has_loaded || image.ok();
  }
  if (!has_loaded) return *for_other_device;
  return Module(std::move(parts));
}

Result<Kernel> Module::GetKernel(std::string_view name) const {
  return GetKernel(name, std::nullopt);
}

Result<Kernel> Module::GetKernel(std::string_view name,
                                 std::optional<std::string_view> signature) const {
  KILN_TRY(Found found, Find(parts_->all, name));
  auto kernel = std::make_shared<LoadedKernel>(std::move(found.part), std::move(found.name),
                                               std::optional<std::string>(signature));
  KILN_TRY(kernel->Bind(nullptr));
  return Kernel(std::move(kernel));
}

Result<Memory> Module::GetGlobal(std::string_view name) const {
  std::vector<Memory> found;
  for (const Part& part : parts_->all) {
    const Result<const LoadedModule::Image*> image = part->Current();
    if (!image && image.error().code == ErrorCode::kUnsupported && parts_->all.size() > 1) continue;
    const Result<std::span<std::byte>> variable = part->FindVariable(name);
    if (variable) found.push_back(Memory({part, variable->data()}, variable->size()));
    if (!variable && variable.error().code != ErrorCode::kNotFound) return variable.error();
  }
  if (found.empty()) return Fail(ErrorCode::kNotFound, "the module has no variable {}", name);
  if (found.size() == 1) return found[0];
  return Invalid("{} modules of the bundle have a variable {}; ask the kernel that uses it",
                 found.size(), name);
}

}  // namespace kiln
