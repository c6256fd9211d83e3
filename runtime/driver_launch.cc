#include "kiln/runtime/driver_launch.h"

namespace kiln {
namespace {

constexpr uint64_t kDefaultSharedLimit = 48 << 10;
constexpr uint64_t kLargestPortableCluster = 8;

Status OptIn(const cu::Driver& driver, const Binding& binding, std::atomic<bool>& done,
             cu::FunctionAttribute attribute, uint32_t value) {
  if (done.load(std::memory_order_acquire)) return {};
  KILN_TRY(driver.Check(
      driver.FuncSetAttribute(binding.function, attribute, static_cast<int>(value)), "launch"));
  done = true;
  return {};
}

}  // namespace

Status Admit(const cu::Driver& driver, const Binding& binding, const LaunchConfig& config) {
  const KernelOnDevice& kernel = binding.kernel;
  KILN_TRY(CheckShape(kernel, config));
  if (config.shared_bytes + kernel.info.shared_bytes > kDefaultSharedLimit) {
    // Straight to the most, so that threads with different sizes never lower it for each other.
    KILN_TRY(OptIn(driver, binding, binding.has_large_shared, cu::kMaxDynamicShared,
                   kernel.device.max_shared_bytes - kernel.info.shared_bytes));
  }
  if (kernel.info.cluster.value_or(config.cluster).volume() > kLargestPortableCluster) {
    KILN_TRY(OptIn(driver, binding, binding.has_large_cluster, cu::kNonPortableCluster, 1));
  }
  if (!config.cooperative) return {};
  int resident = 0;
  const auto threads = static_cast<int>(BlockOf(kernel.info, config).volume());
  KILN_TRY(driver.Check(driver.OccupancyMaxActiveBlocksPerMultiprocessor(
                            &resident, binding.function, threads, config.shared_bytes),
                        "launch"));
  return CheckCooperative(kernel, config, resident);
}

DriverConfig::DriverConfig(const KernelInfo& info, const LaunchConfig& config) {
  const Dim3 block = BlockOf(info, config);
  const Dim3& cluster = config.cluster;
  uint32_t count = 0;
  if (cluster != kNotGiven && !(info.grid_counts_clusters && info.cluster)) {
    attributes_[count++] = {cu::kClusterDimension, {cluster.x, cluster.y, cluster.z}};
  }
  if (config.cooperative) attributes_[count++] = {cu::kCooperative, {1}};
  if (config.programmatic) attributes_[count++] = {cu::kProgrammaticSerialization, {1}};
  if (config.priority)
    attributes_[count++] = {cu::kPriority, {static_cast<uint32_t>(*config.priority)}};
  config_ = {.grid = {config.grid.x, config.grid.y, config.grid.z},
             .block = {block.x, block.y, block.z},
             .shared_bytes = static_cast<uint32_t>(config.shared_bytes),
             .stream = config.stream,
             .attributes = count > 0 ? attributes_.data() : nullptr,
             .attribute_count = count};
}

Status CheckAndLaunch(const LoadedKernel& kernel, const Binding& binding,
                      const LaunchConfig& config, void** pointers, void** extra) {
  if (IsEmpty(config.grid)) return {};
  const cu::Driver& driver = kernel.driver();
  if (const Status admitted = Admit(driver, binding, config); !admitted) {
    return DescribeFailure(binding.kernel, config, admitted.error());
  }
  const DriverConfig driver_config(binding.kernel.info, config);
  const cu::Code code =
      driver.LaunchKernelEx(&driver_config.get(), binding.function, pointers, extra);
  if (code == 0) return kernel.StayLoadedForGraph(config.stream);
  return DescribeFailure(binding.kernel, config, driver.Explain(code, "launch"));
}

}  // namespace kiln
