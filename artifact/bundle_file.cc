#include "kiln/artifact/bundle_file.h"

#include <algorithm>

#include "kiln/artifact/byte_view.h"
#include "kiln/artifact/fields.h"
#include "kiln/artifact/image.h"
#include "kiln/artifact/signature.h"
#include "kiln/support/arch.h"
#include "kiln/support/text.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "KILNBNDL";
constexpr uint32_t kOneModule = 1;
constexpr uint32_t kSeveralModules = 2;
// No name expression starts so. A reader that does not know it takes it for a name that nobody
// uses.
constexpr std::string_view kTypesMark = "#types of ";

// This layout is released, so it never changes.
struct StoredImage {
  Format format = Format::kCubin;
  std::string_view arch;
  std::string_view policy;
  Strings kernels;
  std::vector<LoweredName> names;
  std::string_view image;

  void Fields(auto& archive) { archive(format, arch, policy, kernels, names, image); }
};

Strings KernelNames(const std::vector<KernelInfo>& kernels) {
  Strings names;
  for (const KernelInfo& kernel : kernels) names.push_back(kernel.name);
  return names;
}

Error DamagedBundle(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the bundle is truncated or damaged: {}", what);
}

Result<Artifact> Restore(const StoredImage& stored) {
  KILN_TRY(Artifact::Contents contents, ReadImage(std::string(stored.image)));
  if (contents.format != stored.format || KernelNames(contents.kernels) != stored.kernels ||
      !Arch::Parse(stored.arch)) {
    return DamagedBundle("an image is not what its entry says");
  }
  contents.arch = stored.arch;
  contents.policy = stored.policy;
  for (const LoweredName& name : stored.names) {
    if (!name.expression.starts_with(kTypesMark)) {
      contents.names.push_back(name);
      continue;
    }
    const auto kernel = std::ranges::find(
        contents.kernels, name.expression.substr(kTypesMark.size()), &KernelInfo::name);
    if (kernel != contents.kernels.end()) LearnTypes(name.symbol, *kernel);
  }
  return Artifact(std::make_shared<const Artifact::Contents>(std::move(contents)));
}

StoredImage Store(const Artifact& image) {
  StoredImage stored = {image.format(),          image.arch(),
                        image.contents().policy, KernelNames(image.kernels()),
                        image.contents().names,  image.image()};
  if (image.format() == Format::kPtx) return stored;
  for (const KernelInfo& kernel : image.kernels()) {
    KernelInfo as_read = {.name = kernel.name, .params = kernel.params};
    LearnTypesFromName(as_read);
    if (kernel.types.empty() || kernel.types == as_read.types) continue;
    stored.names.push_back({std::string(kTypesMark) + kernel.name, TypeList(kernel)});
  }
  return stored;
}

}  // namespace

bool LooksLikeBundle(std::string_view bytes) { return bytes.starts_with(kMagic); }

Result<ModuleImages> ReadBundleFile(std::string_view bytes) {
  const auto version = ReadAt<uint32_t>(bytes, kMagic.size());
  const auto sealed = Unseal(bytes);
  if (!version || !sealed || !sealed->starts_with(kMagic))
    return DamagedBundle("its checksum is wrong");
  if (*version != kOneModule && *version != kSeveralModules) {
    return Fail(ErrorCode::kUnsupported, "the bundle has version {}, and this Kiln reads up to {}",
                *version, kSeveralModules);
  }
  const std::string_view fields = sealed->substr(kMagic.size());
  uint32_t skipped_version = 0;
  std::vector<std::vector<StoredImage>> stored;
  if (*version == kOneModule ? !Decode(fields, skipped_version, stored.emplace_back())
                             : !Decode(fields, skipped_version, stored)) {
    return DamagedBundle("its fields do not add up");
  }
  ModuleImages modules;
  for (const std::vector<StoredImage>& module : stored) {
    modules.emplace_back();
    for (const StoredImage& item : module) {
      KILN_TRY(Artifact image, Restore(item));
      modules.back().push_back(std::move(image));
    }
  }
  return modules;
}

std::string WriteBundleFile(const ModuleImages& modules) {
  std::vector<std::vector<StoredImage>> stored;
  for (const std::vector<Artifact>& module : modules) {
    stored.emplace_back();
    for (const Artifact& image : module) stored.back().push_back(Store(image));
  }
  return Seal(std::string(kMagic) + (stored.size() == 1 ? Encode(kOneModule, stored[0])
                                                        : Encode(kSeveralModules, stored)));
}

}  // namespace kiln
