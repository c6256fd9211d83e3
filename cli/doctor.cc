// kiln doctor: tries each thing that a compile and a launch need.
#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/runtime/device.h"
#include "kiln/runtime/module.h"

namespace kiln::cli {
namespace {

using Finding = Result<std::string>;

constexpr const char* kProbe = R"(#include <cuda_fp16.h>
extern "C" __global__ void __launch_bounds__(1) probe(int* out) { *out = __half2int_rn(__half(42.f)); }
)";

Finding CheckCache(const CacheInfo& cache) {
  if (cache.capacity == 0) return std::string("the disk cache is off");
  KILN_TRY(cache.writable);
  return Fmt("{}, {} of {}", cache.folder, ByteCount(cache.entry_bytes + cache.preamble_bytes),
             ByteCount(cache.capacity));
}

Finding CheckLaunch(const Artifact& artifact) {
  KILN_TRY(const Module module, Module::Load(artifact));
  KILN_TRY(const Kernel kernel, module.GetKernel("probe"));
  KILN_TRY(const Memory out, Memory::From(std::vector{0}));
  KILN_TRY(kernel.Launch({}, out.data()));
  KILN_TRY(const std::vector<int> values, out.ToVector<int>());
  if (values[0] != 42) return Fail(ErrorCode::kDevice, "the kernel wrote {}, not 42", values[0]);
  return std::string("the kernel gave the right value");
}

}  // namespace

Result<int> Doctor(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  const CompilerInfo setup = context.compiler.Info();
  int status = 0;
  // Kiln works without an optional part, so its absence is only noted.
  const auto show = [&](const std::string& name, const Finding& finding, bool is_optional = false) {
    const std::string& detail = finding ? *finding : finding.error().message;
    const char* verdict = is_optional ? "absent" : "FAILED";
    Print(arguments.json ? CheckJson(name, finding.ok(), detail)
                         : Fmt("{:<8}{:<11}{}\n", finding ? "ok" : verdict, name, detail));
    if (!finding && !is_optional) status = 1;
  };
  show("config", setup.config_file.empty() ? std::string("no kiln.toml") : setup.config_file);
  show("toolkit", setup.toolkit);
  show("worker", setup.worker ? Finding(Fmt("{}, up to {} at once", *setup.worker, setup.workers))
                              : setup.worker);
  show("cache", CheckCache(context.compiler.InspectCache()));
  const Finding remote = context.compiler.CheckRemoteCache();
  if (!remote || !remote->empty()) show("cache_url", remote);
  const Result<std::vector<BackendInfo>> backends = context.compiler.ListBackends();
  if (!backends) show("backends", backends.error());
  for (const BackendInfo& backend : backends ? *backends : std::vector<BackendInfo>()) {
    show(backend.name, backend.available ? Finding(backend.status) : Error{{}, backend.status},
         true);
  }
  const Finding driver = context.compiler.CheckDriver();
  show("driver", driver, !driver && driver.error().code == ErrorCode::kNotFound);
  const Result<Device> device = Device::Current();
  show("device",
       device ? Finding(Fmt("{}, sm_{}", device->name, device->capability)) : device.error(), true);

  const Options options = {{"cache", false},
                           {"on_miss", "compile"},
                           {"record_file", ""},
                           {"arch", device ? "native" : "sm_90"}};
  const Result<Artifact> artifact =
      context.compiler.Compile(Source::Cuda(kProbe), {}, {.options = options});
  show("compile", artifact
                      ? Finding(Fmt("{} for {}", Join(artifact->route(), " -> "), artifact->arch()))
                      : artifact.error());
  if (artifact) Diagnostics().Show(*artifact);
  if (artifact && device) show("launch", CheckLaunch(*artifact));
  return status;
}

}  // namespace kiln::cli
