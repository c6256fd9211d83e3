#include "kiln/runtime/kernel.h"

#include <algorithm>
#include <cstring>

#include "kiln/runtime/driver_launch.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

// Calls `use` with the binding for the thread's context.
template <class Use>
auto WithBinding(LoadedKernel& kernel, Stream stream, Use use) -> decltype(use(*kernel.Find())) {
  const Binding* binding = kernel.Find();
  if (binding == nullptr) {
    KILN_TRY(binding, kernel.Bind(stream));
  }
  return use(*binding);
}

}  // namespace

const KernelInfo& Kernel::info() const { return loaded_->info(); }

// Calls from one check to the next would cost more than the checks, so all are inlined.
[[gnu::flatten]] Status Kernel::LaunchArguments(const LaunchConfig& config,
                                                std::span<const Argument> arguments) const {
  return WithBinding(*loaded_, config.stream, [&](const Binding& binding) -> Status {
    if (const Status status = CheckArguments(binding.kernel.info, arguments); !status) {
      return DescribeFailure(binding.kernel, config, status.error());
    }
    std::array<void*, 64> few;
    std::vector<void*> many(arguments.size() > few.size() ? arguments.size() : 0);
    void** pointers = many.empty() ? few.data() : many.data();
    for (size_t i = 0; i < arguments.size(); ++i)
      pointers[i] = const_cast<void*>(arguments[i].data);
    return CheckAndLaunch(*loaded_, binding, config, pointers, nullptr);
  });
}

Status Kernel::LaunchPointers(const LaunchConfig& config, std::span<void* const> pointers) const {
  return WithBinding(*loaded_, config.stream, [&](const Binding& binding) -> Status {
    if (const Status status = CheckPointers(binding.kernel.info, pointers); !status) {
      return DescribeFailure(binding.kernel, config, status.error());
    }
    return CheckAndLaunch(*loaded_, binding, config, const_cast<void**>(pointers.data()), nullptr);
  });
}

Status Kernel::LaunchPacked(const LaunchConfig& config,
                            std::span<const std::byte> arguments) const {
  return WithBinding(*loaded_, config.stream, [&](const Binding& binding) -> Status {
    if (const Status status = CheckPacked(binding.kernel.info, arguments.size()); !status) {
      return DescribeFailure(binding.kernel, config, status.error());
    }
    size_t size = ParameterBytes(binding.kernel.info);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's tags for the buffer and its size.
    std::array<void*, 5> extra = {reinterpret_cast<void*>(1),
                                  const_cast<std::byte*>(arguments.data()),
                                  reinterpret_cast<void*>(2), &size, nullptr};
    return CheckAndLaunch(*loaded_, binding, config, nullptr, size > 0 ? extra.data() : nullptr);
  });
}

Result<PreparedLaunch> Kernel::PrepareArguments(const LaunchConfig& config,
                                                std::span<const Argument> arguments) const {
  KILN_TRY(const Binding* binding, loaded_->Bind(config.stream));
  const KernelInfo& info = binding->kernel.info;
  Status status = CheckArguments(info, arguments);
  if (status && !IsEmpty(config.grid)) status = Admit(loaded_->driver(), *binding, config);
  if (!status) return DescribeFailure(binding->kernel, config, status.error());

  std::unique_ptr<PreparedLaunch::State> state(
      new PreparedLaunch::State{*this, *binding, config, {info, config}, {}, {}});
  state->bytes.resize(ParameterBytes(info));
  for (size_t i = 0; i < arguments.size(); ++i) {
    state->pointers.push_back(state->bytes.data() + info.params[i].offset);
    std::memcpy(state->pointers[i], arguments[i].data, arguments[i].size);
  }
  return PreparedLaunch(std::move(state));
}

Result<Occupancy> Kernel::GetOccupancy(const LaunchConfig& config) const {
  KILN_TRY(const Binding* binding, loaded_->Bind(config.stream));
  const cu::Driver& driver = loaded_->driver();
  const KernelInfo& info = binding->kernel.info;
  const Dim3 cluster =
      config.cluster != kNotGiven ? config.cluster : info.cluster.value_or(kNotGiven);
  // The grid does not matter, so one that always fits stands in.
  const LaunchConfig shape = {.grid = cluster != kNotGiven ? cluster : Dim3(),
                              .block = config.block,
                              .shared_bytes = config.shared_bytes,
                              .cluster = cluster};
  if (const Status status = Admit(driver, *binding, shape); !status) {
    return DescribeFailure(binding->kernel, config, status.error());
  }
  int blocks = 0, clusters = 0;
  const auto threads = static_cast<int>(BlockOf(info, shape).volume());
  cu::Code code = driver.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, binding->function,
                                                                   threads, shape.shared_bytes);
  if (code == 0 && cluster != kNotGiven) {
    code = driver.OccupancyMaxActiveClusters(&clusters, binding->function,
                                             &DriverConfig(info, shape).get());
  }
  KILN_TRY(driver.Check(code, "query the occupancy of " + info.name));
  return Occupancy{static_cast<uint32_t>(blocks), static_cast<uint32_t>(clusters)};
}

Result<uint32_t> Kernel::SuggestBlock(uint64_t shared_bytes) const {
  KILN_TRY(const Binding* binding, loaded_->Bind(nullptr));
  const cu::Driver& driver = loaded_->driver();
  const KernelInfo& info = binding->kernel.info;
  // This checks the shared bytes, and opts into them.
  KILN_TRY(GetOccupancy({.block = info.launch_bounds.value_or(1), .shared_bytes = shared_bytes}));
  if (info.bounds_are_required) return static_cast<uint32_t>(info.launch_bounds->volume());
  int grid = 0, block = 0;
  KILN_TRY(driver.Check(driver.OccupancyMaxPotentialBlockSize(&grid, &block, binding->function,
                                                              nullptr, shared_bytes, 0),
                        "query the occupancy of " + info.name));
  return static_cast<uint32_t>(block);
}

Result<Memory> Kernel::GetGlobal(std::string_view name) const {
  KILN_TRY(const std::span<std::byte> variable, loaded_->module()->FindVariable(name));
  return Memory({loaded_->module(), variable.data()}, variable.size());
}

Result<DriverHandles> Kernel::GetHandles() const {
  KILN_TRY(const Binding* binding, loaded_->Bind(nullptr));
  return DriverHandles{binding->library, binding->handle, binding->function};
}

PreparedLaunch::PreparedLaunch(std::unique_ptr<State> state) : state_(std::move(state)) {}
PreparedLaunch::PreparedLaunch(PreparedLaunch&&) noexcept = default;
PreparedLaunch& PreparedLaunch::operator=(PreparedLaunch&&) noexcept = default;
PreparedLaunch::~PreparedLaunch() = default;

Status PreparedLaunch::Launch() const { return Launch(state_->config.stream); }

Status PreparedLaunch::Launch(Stream stream) const {
  State& state = *state_;
  const LoadedKernel& loaded = *state.kernel.loaded_;
  if (loaded.Find() == &state.binding && !IsEmpty(state.config.grid)) {
    cu::LaunchConfig ready = state.driver_config.get();
    ready.stream = stream;
    const cu::Code code = loaded.driver().LaunchKernelEx(&ready, state.binding.function,
                                                         state.pointers.data(), nullptr);
    if (code == 0) return loaded.StayLoadedForGraph(stream);
    return DescribeFailure(state.binding.kernel, state.config,
                           loaded.driver().Explain(code, "launch"));
  }
  // In another context the device may differ, so all is checked again.
  LaunchConfig config = state.config;
  config.stream = stream;
  return state.kernel.LaunchPointers(config, state.pointers);
}

Status PreparedLaunch::SetArgument(size_t index, Argument argument) {
  const KernelInfo& info = state_->binding.kernel.info;
  if (index >= info.params.size()) {
    return Invalid("{} takes {} arguments, so there is no argument {}", info.name,
                   info.params.size(), index);
  }
  if (argument.size != info.params[index].size || argument.data == nullptr) {
    return Invalid("argument {} of {} has {} bytes, and the parameter has {}", index, info.name,
                   argument.data != nullptr ? argument.size : 0, info.params[index].size);
  }
  std::memcpy(state_->pointers[index], argument.data, argument.size);
  return {};
}

}  // namespace kiln
