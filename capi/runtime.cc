// The C API's modules, variables and launches.
#include <cstddef>

#include "kiln/capi/handles.h"
#include "kiln/runtime/device.h"

namespace kiln {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
Dim3 SizeOf(const uint32_t (&size)[3]) {
  if (size[0] == 0 && size[1] == 0 && size[2] == 0) return kNotGiven;
  if (size[2] != 0) return {size[0], size[1], size[2]};
  return {size[0], std::max(size[1], 1U), 1};
}

Result<LaunchConfig> ConfigOf(const kiln_launch_config& raw) {
  if (raw.struct_size < offsetof(kiln_launch_config, priority) + sizeof(void*)) {
    return Invalid("kiln_launch_config.struct_size is not set");
  }
  return LaunchConfig{
      .grid = SizeOf(raw.grid),
      .block = SizeOf(raw.block),
      .shared_bytes = raw.shared_bytes,
      .stream = static_cast<Stream>(raw.stream),
      .cluster = SizeOf(raw.cluster),
      .cooperative = raw.cooperative != 0,
      .programmatic = raw.programmatic != 0,
      .priority = raw.priority != nullptr ? std::optional(*raw.priority) : std::nullopt};
}

std::vector<Argument> ArgumentsOf(const kiln_argument* arguments, size_t count) {
  std::vector<Argument> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = {arguments[i].data, arguments[i].size};
  return values;
}

// An empty list may be null.
const void* Needed(const void* list, size_t count) { return count > 0 ? list : ""; }

}  // namespace
}  // namespace kiln

using kiln::Call;
using kiln::Give;
using kiln::Status;

kiln_error* kiln_module_load(const kiln_artifact* artifact, kiln_module** module) {
  return Call(__func__, {artifact, module},
              [&] { return Give(kiln::Module::Load(artifact->value), module); });
}

kiln_error* kiln_module_load_bytes(const void* data, size_t size, kiln_module** module) {
  return Call(__func__, {data, module}, [&]() -> Status {
    KILN_TRY(auto bundle, kiln::Bundle::Parse({static_cast<const char*>(data), size}));
    return Give(kiln::Module::Load(std::move(bundle)), module);
  });
}

kiln_error* kiln_module_get_kernel(const kiln_module* module, const char* name,
                                   kiln_kernel** kernel) {
  return Call(__func__, {module, name, kernel},
              [&] { return Give(module->value.GetKernel(name), kernel); });
}

kiln_error* kiln_module_get_variable(const kiln_module* module, const char* name,
                                     kiln_variable** variable) {
  return Call(__func__, {module, name, variable},
              [&] { return Give(module->value.GetGlobal(name), variable); });
}

kiln_error* kiln_kernel_get_variable(const kiln_kernel* kernel, const char* name,
                                     kiln_variable** variable) {
  return Call(__func__, {kernel, name, variable},
              [&] { return Give(kernel->value.GetGlobal(name), variable); });
}

void* kiln_variable_address(const kiln_variable* variable, size_t* size) {
  if (size != nullptr) *size = variable != nullptr ? variable->value.size() : 0;
  return variable != nullptr ? variable->value.data() : nullptr;
}

kiln_error* kiln_variable_write(const kiln_variable* variable, const void* from, size_t size) {
  return Call(__func__, {variable, from}, [&] { return variable->value.Write(from, size); });
}

kiln_error* kiln_variable_read(const kiln_variable* variable, void* to, size_t size) {
  return Call(__func__, {variable, to}, [&] { return variable->value.Read(to, size); });
}

kiln_error* kiln_launch(const kiln_kernel* kernel, const kiln_launch_config* config,
                        const kiln_argument* arguments, size_t count) {
  return Call(__func__, {kernel, config, kiln::Needed(arguments, count)}, [&]() -> Status {
    KILN_TRY(const kiln::LaunchConfig launch, kiln::ConfigOf(*config));
    return kernel->value.LaunchArguments(launch, kiln::ArgumentsOf(arguments, count));
  });
}

kiln_error* kiln_prepare(const kiln_kernel* kernel, const kiln_launch_config* config,
                         const kiln_argument* arguments, size_t count,
                         kiln_prepared_launch** prepared) {
  return Call(
      __func__, {kernel, config, kiln::Needed(arguments, count), prepared}, [&]() -> Status {
        KILN_TRY(const kiln::LaunchConfig launch, kiln::ConfigOf(*config));
        return Give(kernel->value.PrepareArguments(launch, kiln::ArgumentsOf(arguments, count)),
                    prepared);
      });
}

kiln_error* kiln_prepared_set(kiln_prepared_launch* prepared, size_t index,
                              kiln_argument argument) {
  return Call(__func__, {prepared},
              [&] { return prepared->value.SetArgument(index, {argument.data, argument.size}); });
}

kiln_error* kiln_prepared_run(const kiln_prepared_launch* prepared) {
  return Call(__func__, {prepared}, [&] { return prepared->value.Launch(); });
}

kiln_error* kiln_prepared_run_on(const kiln_prepared_launch* prepared, void* stream) {
  return Call(__func__, {prepared},
              [&] { return prepared->value.Launch(static_cast<kiln::Stream>(stream)); });
}

kiln_error* kiln_synchronize(void* stream) {
  return Call(__func__, {}, [&] { return kiln::Synchronize(static_cast<kiln::Stream>(stream)); });
}

void kiln_module_free(kiln_module* module) { delete module; }
void kiln_kernel_free(kiln_kernel* kernel) { delete kernel; }
void kiln_variable_free(kiln_variable* variable) { delete variable; }
void kiln_prepared_free(kiln_prepared_launch* prepared) { delete prepared; }
