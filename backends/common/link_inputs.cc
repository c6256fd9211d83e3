#include "kiln/backends/common/link_inputs.h"

#include <algorithm>

#include "kiln/artifact/device_library.h"
#include "kiln/artifact/image.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

constexpr std::string_view kRemedy = "compile it with nvcc -rdc=true or -dlto";

bool Serves(const FatbinEntry& entry, const Arch& arch) {
  return entry.arch.RunsOn(arch.number) && (entry.arch.suffix != 'a' || arch.suffix != 0);
}

StepResult<uint32_t> FormatOfMember(const Step& step, const DeviceLibrary::Member& member,
                                    const std::string& name) {
  uint32_t formats = 0;
  Strings archs;
  for (const FatbinEntry& entry : member.entries) {
    archs.push_back(entry.format == Format::kLtoIr ? ReplaceAll(entry.arch.Real(), "sm_", "lto_")
                                                   : entry.arch.Name());
    if (!Serves(entry, step.arch())) continue;
    formats |= static_cast<uint32_t>(entry.format);
    if (entry.format != Format::kCubin) continue;
    const Result<std::string> cubin = entry.Unpack();
    // Without the system's library to decompress it, the linker's own verdict must do.
    if (!cubin && cubin.error().code == ErrorCode::kUnsupported) continue;
    if (!cubin) return Failed(Fmt("{}: {}", name, cubin.error().message));
    if (SniffFormat(*cubin) != Format::kObject) {
      return Failed(Fmt("{} holds a finished cubin, which cannot be linked; {}", name, kRemedy));
    }
  }
  if (formats == 0 && !archs.empty()) {
    return Failed(
        Fmt("{} has no code for {}; it has {}", name, step.arch().Real(), Join(archs, ", ")));
  }
  const bool prefers_lto = formats == KILN_FORMAT_LTOIR || step.Get(option::kLinkTimeOptimization);
  if (prefers_lto && (formats & KILN_FORMAT_LTOIR) != 0) return uint32_t{KILN_FORMAT_LTOIR};
  return (formats & KILN_FORMAT_CUBIN) != 0 ? uint32_t{KILN_FORMAT_OBJECT}
                                            : formats & KILN_FORMAT_PTX;
}

StepResult<uint32_t> FormatsOfLibrary(const Step& step, const kiln_file& file) {
  const Result<DeviceLibrary> library = ReadDeviceLibrary(BytesOf(file));
  if (!library) return Failed(Fmt("cannot link {}: {}", file.name, library.error().message));
  const auto name_of = [&](const std::string& member) {
    return member.empty() ? std::string(file.name) : Fmt("{}({})", file.name, member);
  };
  for (const std::string& member : library->finished_members) {
    const std::string text =
        Fmt("the device code of {} is not relocatable, so a link leaves it out; {}",
            name_of(member), kRemedy);
    if (library->members.empty()) return Failed(text);
    step.Report(KILN_REPORT_WARNING, text);
  }
  if (library->members.empty()) return Failed(Fmt("{} holds no device code", file.name));
  uint32_t formats = 0;
  for (const DeviceLibrary::Member& member : library->members) {
    KILN_TRY(const uint32_t format, FormatOfMember(step, member, name_of(member.name)));
    formats |= format;
  }
  return formats;
}

// The linkers quote the name of a function that nothing defines.
bool MissesDeviceRuntime(std::string_view log) {
  return std::ranges::any_of(Lines(log), [](std::string_view line) {
    return (Contains(line, "Undefined reference") || Contains(line, "Unresolved extern")) &&
           (Contains(line, " 'cuda") || Contains(line, " '__cuda"));
  });
}

}  // namespace

StepResult<uint32_t> FormatsOf(const Step& step, const kiln_file& file) {
  if (file.format == KILN_FORMAT_LIBRARY) return FormatsOfLibrary(step, file);
  return file.format;
}

StepResult<uint32_t> FormatsToLink(const Step& step) {
  uint32_t formats = 0;
  for (const kiln_file* file : step.inputs()) {
    KILN_TRY(const uint32_t own, FormatsOf(step, *file));
    formats |= own;
  }
  return formats;
}

StepStatus LinkWithDeviceRuntimeIfCalled(const Step& step, const LinkFiles& link) {
  StepResult<std::string> log = link(step.inputs());
  if (!log && MissesDeviceRuntime(log.error().reason)) {
    const Strings paths = step.Tools("cudadevrt");
    if (paths.empty()) {
      return Failed(log.error().reason +
                    "\nThe toolkit has no libcudadevrt.a, which defines the device runtime");
    }
    step.Report(KILN_REPORT_WORKER_SPOILED, "a link has failed");
    step.Report(KILN_REPORT_READ, paths[0]);
    step.Report(KILN_REPORT_NOTE, "added the device runtime, " + paths[0]);
    KILN_TRY(const std::string bytes, ReadFile(paths[0]));
    const kiln_file runtime = {sizeof(kiln_file), KILN_FORMAT_LIBRARY, "libcudadevrt.a",
                               bytes.c_str(), bytes.size()};
    std::vector<const kiln_file*> files(step.inputs().begin(), step.inputs().end());
    files.push_back(&runtime);
    log = link(files);
  }
  if (!log) return log.error();
  step.Log(*log);
  return {};
}

}  // namespace kiln
