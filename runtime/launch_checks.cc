#include "kiln/runtime/launch_checks.h"

#include <algorithm>

#include "kiln/artifact/image.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

// Past 8 a cluster is not portable, and Kiln opts in.
constexpr uint64_t kLargestCluster = 16;

[[gnu::cold, gnu::noinline]] Error AxisTooLong(const char* what, const Dim3& size,
                                               const Dim3& most) {
  const auto axis = size.x > most.x ? &Dim3::x : (size.y > most.y ? &Dim3::y : &Dim3::z);
  const char name = axis == &Dim3::x ? 'x' : (axis == &Dim3::y ? 'y' : 'z');
  if (size.*axis == UINT32_MAX) {
    return Invalid("{}.{} is negative or far above the device's limit of {}", what, name,
                   most.*axis);
  }
  return Invalid("{}.{} is {}, above the device's limit of {}", what, name, size.*axis, most.*axis);
}

Status CheckAxes(const char* what, const Dim3& size, const Dim3& most) {
  if (size.x <= most.x && size.y <= most.y && size.z <= most.z) return {};
  return AxisTooLong(what, size, most);
}

[[gnu::cold, gnu::noinline]] std::string BoundsText(const KernelInfo& info) {
  if (!info.launch_bounds) return "no launch bounds";
  if (info.bounds_are_required) return "required block " + ToString(*info.launch_bounds);
  return Fmt("__launch_bounds__({})", info.launch_bounds->volume());
}

Status CheckBlock(const KernelOnDevice& kernel, const Dim3& block) {
  const KernelInfo& info = kernel.info;
  if (block == kNotGiven) {
    return Invalid("no block is given, and the kernel has no __launch_bounds__ to take it from");
  }
  if (IsEmpty(block)) return Invalid("block {} has no threads", ToString(block));
  KILN_TRY(CheckAxes("block", block, kernel.device.max_block));
  if (info.bounds_are_required && block != info.launch_bounds) {
    return Invalid("block {} is not its {}", ToString(block), BoundsText(info));
  }
  if (info.launch_bounds && block.volume() > info.launch_bounds->volume()) {
    return Invalid("block {} exceeds its {}", ToString(block), BoundsText(info));
  }
  if (block.volume() > kernel.device.max_threads) {
    return Invalid("block {} has {} threads, above the device's limit of {}", ToString(block),
                   block.volume(), kernel.device.max_threads);
  }
  if (block.volume() > kernel.max_threads) {
    return Invalid(
        "block {} has {} threads, and its {} registers a thread leave room for {}; use a "
        "smaller block or set max_register_count",
        ToString(block), block.volume(), info.registers, kernel.max_threads);
  }
  return {};
}

Status CheckCluster(const KernelOnDevice& kernel, const LaunchConfig& config) {
  const std::optional<Dim3>& required = kernel.info.cluster;
  const Dim3 cluster = config.cluster != kNotGiven ? config.cluster : *required;
  if (!kernel.device.has_clusters) return Invalid("the device has no clusters; they need sm_90");
  if (required && cluster != *required) {
    return Invalid("cluster {} is not its __cluster_dims__ of {}", ToString(cluster),
                   ToString(*required));
  }
  if (IsEmpty(cluster)) return Invalid("cluster {} has no blocks", ToString(cluster));
  if (std::max({cluster.x, cluster.y, cluster.z}) > kLargestCluster ||
      cluster.volume() > kLargestCluster) {
    return Invalid("cluster {} is above the limit of {} blocks", ToString(cluster),
                   kLargestCluster);
  }
  const Dim3& grid = config.grid;
  if (kernel.info.grid_counts_clusters) {
    const Dim3 blocks(uint64_t{grid.x} * cluster.x, uint64_t{grid.y} * cluster.y,
                      uint64_t{grid.z} * cluster.z);
    return CheckAxes("counted in blocks, grid", blocks, kernel.device.max_grid);
  }
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    return Invalid("grid {} is not a multiple of cluster {}", ToString(grid), ToString(cluster));
  }
  return {};
}

Error WrongCount(const KernelInfo& info, size_t count) {
  return Invalid("it takes {} argument{}, not {}", info.params.size(),
                 info.params.size() == 1 ? "" : "s", count);
}

}  // namespace

Status CheckShape(const KernelOnDevice& kernel, const LaunchConfig& config) {
  const Device& device = kernel.device;
  KILN_TRY(CheckAxes("grid", config.grid, device.max_grid));
  KILN_TRY(CheckBlock(kernel, BlockOf(kernel.info, config)));
  if (config.shared_bytes > device.max_shared_bytes ||
      config.shared_bytes + kernel.info.shared_bytes > device.max_shared_bytes) {
    return Invalid(
        "{} static and {} dynamic bytes of shared memory are above the device's limit of {}",
        kernel.info.shared_bytes, config.shared_bytes, device.max_shared_bytes);
  }
  if (config.cluster != kNotGiven || kernel.info.cluster) KILN_TRY(CheckCluster(kernel, config));
  if (config.cooperative && !device.has_cooperative_launch) {
    return Invalid("the device has no cooperative launch");
  }
  if (config.programmatic && device.capability < 90) {
    return Invalid("the device has no programmatic dependent launch; it needs sm_90");
  }
  return {};
}

Status CheckCooperative(const KernelOnDevice& kernel, const LaunchConfig& config,
                        uint32_t resident_blocks) {
  const uint64_t most = uint64_t{resident_blocks} * kernel.device.multiprocessors;
  const Dim3 cluster =
      config.cluster != kNotGiven ? config.cluster : kernel.info.cluster.value_or(1);
  const uint64_t blocks =
      config.grid.volume() * (kernel.info.grid_counts_clusters ? cluster.volume() : 1);
  if (blocks <= most) return {};
  return Invalid(
      "a cooperative grid must be resident at once, and the device holds {} of its {} blocks", most,
      blocks);
}

Status CheckArguments(const KernelInfo& info, std::span<const Argument> arguments) {
  if (arguments.size() != info.params.size()) return WrongCount(info, arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].size != info.params[i].size) {
      return Invalid("argument {} has {} bytes, and the parameter has {}", i, arguments[i].size,
                     info.params[i].size);
    }
    if (arguments[i].data == nullptr) return Invalid("the pointer to argument {} is null", i);
  }
  return {};
}

Status CheckPointers(const KernelInfo& info, std::span<void* const> pointers) {
  if (pointers.size() != info.params.size()) return WrongCount(info, pointers.size());
  const auto null = std::ranges::find(pointers, nullptr);
  if (null == pointers.end()) return {};
  return Invalid("the pointer to argument {} is null", null - pointers.begin());
}

size_t ParameterBytes(const KernelInfo& info) {
  return info.params.empty() ? 0 : info.params.back().offset + info.params.back().size;
}

Status CheckPacked(const KernelInfo& info, size_t bytes) {
  // A struct of the arguments may end in padding, up to the alignment of its widest member.
  size_t alignment = 1;
  for (const Parameter& param : info.params) {
    alignment = std::max<size_t>(alignment, std::min(param.size & (0U - param.size), 16U));
  }
  const size_t exact = ParameterBytes(info);
  if (bytes >= exact && bytes <= (exact + alignment - 1) / alignment * alignment) return {};
  return Invalid("the packed arguments have {} bytes, and the parameters have {}", bytes, exact);
}

Error DescribeFailure(const KernelOnDevice& kernel, const LaunchConfig& config,
                      const Error& cause) {
  const KernelInfo& info = kernel.info;
  const Dim3 block = BlockOf(info, config);
  std::string_view reason = cause.message;
  if (reason.starts_with("cannot launch: ")) reason.remove_prefix(reason.find(':') + 2);
  return Fail(
      cause.code,
      "cannot launch {}: {}\n       grid {}, block {}, {}, {} registers, {} + {} bytes shared, {}",
      info.name, reason, ToString(config.grid), block == kNotGiven ? "not given" : ToString(block),
      BoundsText(info), info.registers, info.shared_bytes, config.shared_bytes, kernel.device.name);
}

}  // namespace kiln
