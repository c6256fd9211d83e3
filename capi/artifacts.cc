// The C API's artifacts, kernel facts and bundles.
#include <cstddef>

#include "kiln/capi/handles.h"

namespace kiln {
namespace {

void Copy(const std::optional<Dim3>& size, uint32_t* to) {
  const Dim3 known = size.value_or(kNotGiven);
  std::ranges::copy(std::array{known.x, known.y, known.z}, to);
}

Status Describe(const KernelInfo& kernel, kiln_kernel_info& info) {
  if (info.struct_size < offsetof(kiln_kernel_info, grid_counts_clusters) + sizeof(int)) {
    return Invalid("kiln_kernel_info.struct_size is not set");
  }
  static_assert(sizeof(Parameter) == sizeof(kiln_parameter) && sizeof(ParameterType) == 1);
  info.name = kernel.name.c_str();
  info.parameter_count = kernel.params.size();
  info.parameters = reinterpret_cast<const kiln_parameter*>(kernel.params.data());
  info.parameter_types = reinterpret_cast<const uint8_t*>(kernel.types.data());
  info.registers = kernel.registers;
  info.shared_bytes = kernel.shared_bytes;
  info.local_bytes = kernel.local_bytes;
  Copy(kernel.launch_bounds, info.launch_bounds);
  Copy(kernel.cluster, info.cluster);
  info.grid_counts_clusters = static_cast<int>(kernel.grid_counts_clusters);
  return {};
}

}  // namespace
}  // namespace kiln

using kiln::Call;
using kiln::Status;

const char* kiln_artifact_image(const kiln_artifact* artifact, size_t* size) {
  if (size != nullptr) *size = artifact != nullptr ? artifact->value.image().size() : 0;
  return artifact != nullptr ? artifact->value.image().c_str() : nullptr;
}

const char* kiln_artifact_log(const kiln_artifact* artifact) {
  return artifact != nullptr ? artifact->value.log().c_str() : "";
}

const char* kiln_artifact_warning(const kiln_artifact* artifact, size_t index) {
  if (artifact == nullptr || index >= artifact->value.warnings().size()) return nullptr;
  return artifact->value.warnings()[index].c_str();
}

const char* kiln_artifact_arch(const kiln_artifact* artifact) {
  return artifact != nullptr ? artifact->value.arch().c_str() : "";
}

const char* kiln_artifact_policy(const kiln_artifact* artifact) {
  return artifact != nullptr ? artifact->value.contents().policy.c_str() : "";
}

const char* kiln_artifact_kernel_name(const kiln_artifact* artifact, size_t index) {
  if (artifact == nullptr || index >= artifact->value.kernels().size()) return nullptr;
  return artifact->value.kernels()[index].name.c_str();
}

kiln_error* kiln_artifact_get_kernel_info(const kiln_artifact* artifact, const char* name,
                                          kiln_kernel_info* info) {
  return Call(__func__, {artifact, name, info}, [&]() -> Status {
    const kiln::KernelInfo* kernel = artifact->value.FindKernel(name);
    if (kernel != nullptr) return kiln::Describe(*kernel, *info);
    return kiln::Fail(kiln::ErrorCode::kNotFound,
                      "the artifact has no kernel {}, or several of that name", name);
  });
}

kiln_error* kiln_kernel_get_info(const kiln_kernel* kernel, kiln_kernel_info* info) {
  return Call(__func__, {kernel, info},
              [&] { return kiln::Describe(kernel->value.info(), *info); });
}

kiln_error* kiln_artifact_parse(const void* data, size_t size, kiln_artifact** artifact) {
  return Call(__func__, {data, artifact}, [&] {
    return kiln::Give(kiln::Artifact::Parse({static_cast<const char*>(data), size}), artifact);
  });
}

kiln_error* kiln_bundle_create(const kiln_artifact* const* artifacts, size_t count,
                               kiln_bundle** bundle) {
  return Call(__func__, {artifacts, bundle}, [&]() -> Status {
    std::vector<kiln::Artifact> parts;
    for (size_t i = 0; i < count; ++i) {
      if (artifacts[i] == nullptr) return kiln::Invalid("artifact {} of the bundle is null", i);
      parts.push_back(artifacts[i]->value);
    }
    return kiln::GiveBundle(kiln::Bundle::Join(parts), bundle);
  });
}

kiln_error* kiln_bundle_parse(const void* data, size_t size, kiln_bundle** bundle) {
  return Call(__func__, {data, bundle}, [&] {
    return kiln::GiveBundle(kiln::Bundle::Parse({static_cast<const char*>(data), size}), bundle);
  });
}

const char* kiln_bundle_bytes(const kiln_bundle* bundle, size_t* size) {
  if (size != nullptr) *size = bundle != nullptr ? bundle->file.size() : 0;
  return bundle != nullptr ? bundle->file.data() : nullptr;
}

size_t kiln_bundle_image_count(const kiln_bundle* bundle) {
  return bundle != nullptr ? bundle->value.images().size() : 0;
}

kiln_error* kiln_bundle_get_image(const kiln_bundle* bundle, size_t index,
                                  kiln_artifact** artifact) {
  return Call(__func__, {bundle, artifact}, [&]() -> Status {
    const std::vector<kiln::Artifact>& images = bundle->value.images();
    if (index >= images.size())
      return kiln::Invalid("the bundle has {} images, so none is number {}", images.size(), index);
    return kiln::Give(kiln::Result(images[index]), artifact);
  });
}

void kiln_artifact_free(kiln_artifact* artifact) { delete artifact; }
void kiln_bundle_free(kiln_bundle* bundle) { delete bundle; }
