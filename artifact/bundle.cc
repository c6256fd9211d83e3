#include "kiln/artifact/bundle.h"

#include <tuple>

#include "kiln/artifact/byte_view.h"
#include "kiln/artifact/fatbin.h"
#include "kiln/artifact/image.h"
#include "kiln/support/arch.h"
#include "kiln/support/file.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "KILNBNDL";
constexpr uint32_t kVersion = 1;

// The layout of version 1. It is released, so it never changes.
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

Error Damaged(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the bundle is truncated or damaged: {}", what);
}

Result<std::vector<Artifact>> ReadBundle(std::string_view bytes) {
  const auto version = ReadAt<uint32_t>(bytes, kMagic.size());
  const auto sealed = Unseal(bytes);
  if (!version || !sealed || !sealed->starts_with(kMagic)) return Damaged("its checksum is wrong");
  if (*version != kVersion) {
    return Fail(ErrorCode::kUnsupported, "the bundle has version {}, and this Kiln reads up to {}",
                *version, kVersion);
  }
  uint32_t skipped_version = 0;
  std::vector<StoredImage> stored;
  if (!Decode(sealed->substr(kMagic.size()), skipped_version, stored)) {
    return Damaged("its fields do not add up");
  }
  std::vector<Artifact> images;
  for (StoredImage& item : stored) {
    KILN_TRY(Artifact::Contents contents, ReadImage(std::string(item.image)));
    if (contents.format != item.format || KernelNames(contents.kernels) != item.kernels ||
        !Arch::Parse(item.arch)) {
      return Damaged("an image is not what its entry says");
    }
    contents.arch = item.arch;
    contents.policy = item.policy;
    contents.names = std::move(item.names);
    images.emplace_back(std::make_shared<const Artifact::Contents>(std::move(contents)));
  }
  return images;
}

}  // namespace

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
  return Bundle(std::move(images));
}

Result<Bundle> Bundle::Parse(std::string_view bytes) {
  if (bytes.starts_with(kMagic) || LooksLikeFatbin(bytes)) {
    KILN_TRY(auto images, LooksLikeFatbin(bytes) ? ReadFatbin(bytes) : ReadBundle(bytes));
    return Create(std::move(images));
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
  std::vector<StoredImage> stored;
  stored.reserve(images_.size());
  for (const Artifact& image : images_) {
    stored.push_back({image.format(), image.arch(), image.contents().policy,
                      KernelNames(image.kernels()), image.contents().names, image.image()});
  }
  return Seal(std::string(kMagic) + Encode(kVersion, stored));
}

Result<Artifact> Bundle::Select(int capability) const {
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
              Join(archs, ", "), capability, capability);
}

}  // namespace kiln
