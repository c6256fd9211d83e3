#include "kiln/artifact/bundle.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "kiln/artifact/bundle_file.h"
#include "kiln/artifact/fatbin.h"
#include "kiln/artifact/image.h"
#include "kiln/support/arch.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

using Kernels = std::map<std::string, KernelInfo>;  // By name.

Kernels KernelsOf(const std::vector<Artifact>& module) {
  Kernels kernels;
  for (const Artifact& image : module) {
    for (const KernelInfo& kernel : image.kernels()) {
      // CUB puts this one into whatever includes it, and nobody launches it by name.
      if (kernel.name.starts_with("_ZN3cub") && Contains(kernel.name, "11EmptyKernel")) continue;
      kernels[kernel.name] = kernel;
    }
  }
  return kernels;
}

// As far as is known: a bare cubin has the sizes of its parameters, but not their types.
bool AreAlike(const KernelInfo& first, const KernelInfo& second) {
  const auto conflict = [](ParameterType one, ParameterType other) {
    return one == ParameterType::kFloat && other == ParameterType::kInteger;
  };
  for (size_t i = 0; i < std::min(first.types.size(), second.types.size()); ++i) {
    if (conflict(first.types[i], second.types[i]) || conflict(second.types[i], first.types[i])) {
      return false;
    }
  }
  return first.name == second.name &&
         std::ranges::equal(first.params, second.params, {}, &Parameter::size, &Parameter::size);
}

// sm_90 and sm_90a count as the same, since one would hide the other on the only device of both.
bool ShareADevice(const std::vector<Artifact>& first, const std::vector<Artifact>& second) {
  const auto device = [](const Artifact& image) {
    const Result<Arch> arch = Arch::Parse(image.arch());
    return std::pair(image.format(), arch ? arch->number : 0);
  };
  return std::ranges::find_first_of(first, second, {}, device, device) != first.end();
}

}  // namespace

Bundle::Bundle(const ModuleImages& modules) {
  for (const std::vector<Artifact>& module : modules) {
    images_.insert(images_.end(), module.begin(), module.end());
    image_counts_.push_back(module.size());
  }
}

Result<Bundle> Bundle::Create(std::vector<Artifact> images) {
  if (images.empty()) return Invalid("there is no cubin and no PTX to load or bundle");
  Strings archs;
  for (const Artifact& image : images) {
    if (image.format() != Format::kCubin && image.format() != Format::kPtx) {
      return Invalid("{} cannot be loaded or bundled; link it first", FormatName(image.format()));
    }
    if (Contains(archs, image.arch())) return Invalid("two images are for {}", image.arch());
    archs.push_back(image.arch());
  }
  return Bundle(ModuleImages{std::move(images)});
}

Result<Bundle> Bundle::Join(std::span<const Bundle> parts) {
  if (parts.empty()) return Invalid("there is no cubin and no PTX to load or bundle");
  ModuleImages modules;
  struct Owner {
    size_t part, module;
  };
  std::map<std::string, Owner> owners;
  for (size_t part = 0; part < parts.size(); ++part) {
    for (const Bundle& module : parts[part].modules()) {
      const Kernels kernels = KernelsOf(module.images_);
      const auto repeated = std::ranges::find_if(
          kernels, [&](const auto& kernel) { return owners.contains(kernel.first); });
      if (repeated == kernels.end()) {
        for (const auto& [name, kernel] : kernels) owners[name] = {part, modules.size()};
        modules.push_back(module.images_);
        continue;
      }
      const Owner& owner = owners[repeated->first];
      std::vector<Artifact>& earlier = modules[owner.module];
      const auto info = &Kernels::value_type::second;
      if (!std::ranges::equal(KernelsOf(earlier), kernels, AreAlike, info, info) ||
          ShareADevice(earlier, module.images_)) {
        return Invalid("the kernel {} is there twice, in inputs {} and {}; rename one",
                       repeated->first, owner.part + 1, part + 1);
      }
      earlier.insert(earlier.end(), module.images_.begin(), module.images_.end());
    }
  }
  return Bundle(modules);
}

Result<Bundle> Bundle::Join(std::span<const Artifact> parts) {
  std::vector<Bundle> bundles;
  for (const Artifact& part : parts) {
    KILN_TRY(Bundle bundle, Create({part}));
    bundles.push_back(std::move(bundle));
  }
  return Join(bundles);
}

Result<Bundle> Bundle::Parse(std::string_view bytes) {
  if (LooksLikeBundle(bytes)) {
    KILN_TRY(ModuleImages modules, ReadBundleFile(bytes));
    std::vector<Bundle> parts;
    for (std::vector<Artifact>& images : modules) {
      KILN_TRY(Bundle part, Create(std::move(images)));
      parts.push_back(std::move(part));
    }
    return Join(parts);
  }
  if (LooksLikeFatbin(bytes)) {
    // A program's .nv_fatbin section has one after another, with zeros between them.
    std::vector<Bundle> parts;
    while (LooksLikeFatbin(bytes)) {
      KILN_TRY(const Fatbin fatbin, ListFatbin(bytes));
      KILN_TRY(auto images, UnpackImages(fatbin));
      KILN_TRY(Bundle part, Create(std::move(images)));
      parts.push_back(std::move(part));
      bytes.remove_prefix(std::min(bytes.find_first_not_of('\0', fatbin.size), bytes.size()));
    }
    return Join(parts);
  }
  if (!SniffFormat(bytes)) {
    return Error{ErrorCode::kCorrupt, "the bytes are no bundle, fatbin, cubin or PTX"};
  }
  KILN_TRY(Artifact image, Artifact::Parse(std::string(bytes)));
  return Create({std::move(image)});
}

Result<Bundle> Bundle::FromFile(const std::string& path) {
  KILN_TRY(const std::string bytes, ReadFile(path));
  Result<Bundle> bundle = Parse(bytes);
  if (!bundle) return Fail(bundle.error().code, "{}: {}", path, bundle.error().message);
  return bundle;
}

std::string Bundle::Serialize() const {
  ModuleImages images;
  for (Bundle& module : modules()) images.push_back(std::move(module.images_));
  return WriteBundleFile(images);
}

std::vector<Bundle> Bundle::modules() const {
  std::vector<Bundle> modules;
  std::span<const Artifact> rest = images_;
  for (const size_t count : image_counts_) {
    const std::span<const Artifact> own = rest.first(count);
    modules.push_back(Bundle(ModuleImages{std::vector(own.begin(), own.end())}));
    rest = rest.subspan(count);
  }
  return modules;
}

Result<Artifact> Bundle::Select(int capability) const {
  if (image_counts_.size() > 1) {
    return Invalid("the bundle has {} modules; select an image from each of them",
                   image_counts_.size());
  }
  const Artifact* best = nullptr;
  std::tuple<bool, int, int> best_rank;
  Strings archs;
  for (const Artifact& image : images_) {
    KILN_TRY(const Arch arch, Arch::Parse(image.arch()));
    archs.push_back(image.arch());
    const std::tuple rank(!arch.is_virtual, arch.number,
                          arch.suffix == 'a' ? 2 : static_cast<int>(arch.suffix == 'f'));
    if (arch.RunsOn(capability) && (best == nullptr || rank > best_rank)) {
      best = &image;
      best_rank = rank;
    }
  }
  if (best != nullptr) return *best;
  return Fail(ErrorCode::kUnsupported,
              "code for {} does not run on an sm_{} device; compile it for sm_{}",
              kiln::Join(archs, ", "), capability, capability);
}

}  // namespace kiln
