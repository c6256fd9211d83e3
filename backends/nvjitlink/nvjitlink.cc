// Links PTX, LTO IR, relocatable cubins and device libraries, through libnvJitLink.
#include "kiln/artifact/cubin.h"
#include "kiln/artifact/device_library.h"
#include "kiln/artifact/ptx.h"
#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/link_inputs.h"
#include "kiln/support/shared_library.h"

#include <algorithm>

namespace kiln {
namespace {

// The values of nvJitLinkInputType.
int InputTypeOf(const kiln_file& file) {
  constexpr int kCubin = 1, kPtx = 2, kLtoIr = 3, kFatbin = 4, kHostObject = 5, kArchive = 6;
  if (file.format == KILN_FORMAT_PTX) return kPtx;
  if (file.format == KILN_FORMAT_LTOIR) return kLtoIr;
  if (file.format != KILN_FORMAT_LIBRARY) return kCubin;
  const std::optional<LibraryKind> kind = SniffLibrary(BytesOf(file));
  if (kind == LibraryKind::kFatbin) return kFatbin;
  return kind == LibraryKind::kArchive ? kArchive : kHostObject;
}

void SpellLto(const Step& step, Flags& flags) {
  using namespace option;
  flags.Add(kLinkTimeOptimization);
  if (step.Get(kLinkTimeOptimization)) step.Honour(kLinkTimeOptimization);
  if (step.Writes(KILN_FORMAT_PTX)) flags.Add("-ptx");
  // The link decides these again, whatever the compile was told.
  flags.Booleans({kFtz, kPrecDiv, kFma});
  // A square root is settled by the compile, so the link does not honour that option.
  flags.Add(kPrecSqrt, step.Get(kPrecSqrt) ? "true" : "false");
  flags.Values({kSplitCompileExtended});
}

Flags Spell(const Step& step, uint32_t formats, int version) {
  using namespace option;
  Flags flags(step, Tool::kNvjitlink);
  const bool lto = (formats & KILN_FORMAT_LTOIR) != 0;
  const bool has_ptx = (formats & KILN_FORMAT_PTX) != 0;
  flags.Add(kArch, step.arch().Real());
  if (version >= 1202) flags.Add(kNoCache);
  if (lto) SpellLto(step, flags);
  // Cubins are only joined: no option of code generation reaches them.
  if (has_ptx || lto) {
    flags.Switches({kDebug, kLineinfo});
    flags.Values({kSplitCompile});
    if (step.IsSet(kDeviceCodeOptimize) && !step.Get(kDebug) && !step.Use(kDeviceCodeOptimize)) {
      flags.Add(kOptimizationLevel, "0");
    }
    if (step.MakesMachineCode()) {
      flags.Values({kMaxRegisterCount});
      Flags ptxas(step, Tool::kPtxas);
      // For PTX, -fma=0 is accepted and ignored (13.0).
      if (has_ptx && !step.Use(kFma)) ptxas.Add(kFma, "false");
      ptxas.Switches({kDisableWarnings});
      for (const std::string& flag : ptxas.list()) flags.Add(kPtxasOptions, flag);
      for (const std::string& flag : PtxasFlags(step)) flags.Add(kPtxasOptions, flag);
    }
  }
  flags.Switches({kVerbose});
  // It has no file for timings, only its log.
  if (IsOneOf(step.Get(kTime), "true false") && step.Use(kTime) == "true") flags.Add(kTime);
  flags.Values({kKernelsUsed, kVariablesUsed});
  flags.Switches({kOptimizeUnusedVariables});
  flags.Extra();
  return flags;
}

class Nvjitlink {
 public:
  StepStatus Open(const Step& step) {
    KILN_TRY(const std::string path, step.Tool("nvjitlink"));
    KILN_TRY(const SharedLibrary library, SharedLibrary::Open(path));
    bool complete = true;
    const auto bind = [&](auto& function, std::string_view name) {
      // Before 12.3 only the versioned names are exported.
      complete = complete && (library.Bind(function, Fmt("nvJitLink{}", name).c_str()) ||
                              library.Bind(function, Fmt("__nvJitLink{}_12_0", name).c_str()));
    };
    bind(create_, "Create");
    bind(destroy_, "Destroy");
    bind(add_data_, "AddData");
    bind(complete_, "Complete");
    for (auto [getter, name] : {std::pair(&cubin_, "LinkedCubin"), std::pair(&ptx_, "LinkedPtx"),
                                std::pair(&errors_, "ErrorLog"), std::pair(&info_, "InfoLog")}) {
      bind(getter->size, Fmt("Get{}Size", name));
      bind(getter->copy, Fmt("Get{}", name));
    }
    if (!complete) return Decline("{} lacks functions of nvJitLink 12.0", path);
    unsigned major = 12, minor = 0;
    int (*get_version)(unsigned*, unsigned*) = nullptr;
    if (library.Bind(get_version, "nvJitLinkVersion")) get_version(&major, &minor);
    version_ = static_cast<int>((major * 100) + minor);
    step.Log(Fmt("nvJitLink {}.{}, {}", major, minor, path));
    return {};
  }

  StepStatus Run(const Step& step) const {
    if (!step.command().empty()) return RunProgramsCall(step);
    KILN_TRY(const uint32_t formats, FormatsToLink(step));
    if (step.Writes(KILN_FORMAT_PTX) && formats != KILN_FORMAT_LTOIR) {
      return Decline("a link gives PTX only if link_time_optimization makes LTO IR of every input");
    }
    const Flags flags = Spell(step, formats, version_);
    step.ReportFlags(flags.list());
    return LinkWithDeviceRuntimeIfCalled(step,
                                         [&](auto files) { return Link(step, flags, files); });
  }

 private:
  struct Linked {
    std::string output;
    std::string info;
    std::string errors;
    int code = 0;
    bool refuses_flags = false;
  };

  Linked Call(const Strings& flags, std::span<const kiln_file* const> files, bool wants_ptx) const {
    void* link = nullptr;
    Linked linked = {.code = create_(&link, flags.size(), Pointers(flags).data())};
    linked.refuses_flags = linked.code != 0;
    for (const kiln_file* file : files) {
      if (linked.code != 0) break;
      const bool is_ptx = file->format == KILN_FORMAT_PTX;
      // It reads PTX up to a NUL, whatever the size says.
      linked.code = add_data_(link, InputTypeOf(*file), file->data, file->size + (is_ptx ? 1 : 0),
                              file->name);
    }
    if (linked.code == 0) linked.code = complete_(link);
    if (link == nullptr) return linked;
    linked.info = info_.Text(link);
    linked.errors = errors_.Text(link);
    if (linked.code == 0) linked.output = wants_ptx ? ptx_.Text(link) : cubin_.Bytes(link);
    destroy_(&link);
    return linked;
  }

  static StepStatus Check(const Linked& linked, const Strings& flags) {
    const std::string log = linked.info + linked.errors;
    if (linked.refuses_flags) {
      return BadOption("{}nvJitLink refused the flags {} (error {})", log, ShellJoin(flags),
                       linked.code);
    }
    if (linked.code != 0) return Failed(Fmt("{}nvJitLink failed (error {})", log, linked.code));
    return {};
  }

  StepResult<std::string> Link(const Step& step, const Flags& flags,
                               std::span<const kiln_file* const> files) const {
    // nvJitLink 13.0 optimises for sm_100 where it is asked for sm_100f, and then cannot assemble
    // the family's instructions. So it is asked for that PTX, which gets its suffix back.
    const bool may_lose_family = Contains(flags.list(), "-lto") && step.arch().suffix == 'f';
    const Linked linked = may_lose_family && step.MakesMachineCode()
                              ? LinkThroughPtx(step, flags.list(), files)
                              : Call(flags.list(), files, !step.MakesMachineCode());
    KILN_TRY(Check(linked, flags.list()));
    step.AddOutput(may_lose_family && !step.MakesMachineCode()
                       ? WithTarget(linked.output, step.arch().Real())
                       : linked.output);
    return linked.info + linked.errors;
  }

  Linked LinkThroughPtx(const Step& step, const Strings& flags,
                        std::span<const kiln_file* const> files) const {
    Strings own = flags;
    own.emplace_back("-ptx");
    Linked optimised = Call(own, files, /*wants_ptx=*/true);
    const std::string ptx = WithTarget(optimised.output, step.arch().Real());
    if (optimised.code != 0) return optimised;
    if (ptx == optimised.output) return Call(flags, files, /*wants_ptx=*/false);
    const kiln_file whole = {sizeof(kiln_file), KILN_FORMAT_PTX, files[0]->name, ptx.c_str(),
                             ptx.size()};
    std::vector<const kiln_file*> rest = {&whole};
    for (const kiln_file* file : files) {
      const StepResult<uint32_t> formats = FormatsOf(step, *file);
      if (!formats || (*formats & KILN_FORMAT_LTOIR) == 0) rest.push_back(file);
    }
    std::erase_if(own, [](const std::string& flag) { return IsOneOf(flag, "-lto -ptx"); });
    return Call(own, rest, /*wants_ptx=*/false);
  }

  StepStatus RunProgramsCall(const Step& step) const {
    Strings flags = CommandFlags(step, Tool::kNvjitlink);
    if (version_ >= 1202 && !Contains(flags, "-no-cache")) flags.emplace_back("-no-cache");
    step.ReportFlags(flags);
    Linked linked = Call(flags, step.inputs(), !step.MakesMachineCode());
    KILN_TRY(Check(linked, flags));
    HoldBoundedKernelsToCap(step, flags, linked);
    if (!linked.errors.empty() || linked.output.empty()) {
      return Decline("nvJitLink has logged an error without failing");
    }
    step.Log(linked.info);
    step.AddOutput(linked.output);
    return {};
  }

  // Launch bounds overrule the flag, and LTO IR has no place for a limit of one kernel's own.
  void HoldBoundedKernelsToCap(const Step& step, Strings flags, Linked& linked) const {
    const std::optional<int64_t> cap = step.Get(option::kMaxRegisterCount);
    const Result<Cubin> before = cap ? ReadCubin(linked.output) : Error();
    const auto is_over = [&](const KernelInfo& kernel) {
      return kernel.launch_bounds && kernel.registers > *cap;
    };
    if (!before || !before->kernels_with_setmaxnreg.empty() ||
        std::ranges::none_of(before->kernels, is_over)) {
      return;
    }
    flags.emplace_back("-Xptxas=--override-directive-values");
    Linked forced = Call(flags, step.inputs(), /*wants_ptx=*/false);
    const Result<Cubin> after = ReadCubin(forced.output);
    if (after && std::ranges::equal(after->kernels, before->kernels, std::less_equal(),
                                    &KernelInfo::registers, &KernelInfo::registers)) {
      linked = std::move(forced);
    }
  }

  struct Getter {
    int (*size)(void*, size_t*) = nullptr;
    int (*copy)(void*, char*) = nullptr;

    std::string Bytes(void* link) const {
      size_t count = 0;
      if (size(link, &count) != 0 || count == 0) return "";
      std::string bytes(count, '\0');
      return copy(link, bytes.data()) == 0 ? bytes : "";
    }
    std::string Text(void* link) const {
      std::string text = Bytes(link);
      std::erase(text, '\0');
      return text.empty() || text.ends_with('\n') ? text : text + "\n";
    }
  };

  int (*create_)(void**, uint32_t, const char**) = nullptr;
  int (*destroy_)(void**) = nullptr;
  int (*add_data_)(void*, int, const void*, size_t, const char*) = nullptr;
  int (*complete_)(void*) = nullptr;
  Getter cubin_, ptx_, errors_, info_;
  int version_ = 0;
};

}  // namespace

const kiln_backend* NvjitlinkBackend() {
  static constexpr kiln_backend kBackend = Implement<Nvjitlink>({
      .name = "nvjitlink",
      .description = "NVIDIA's linker library, with link-time optimisation",
      .reads = KILN_FORMAT_PTX | KILN_FORMAT_LTOIR | KILN_FORMAT_OBJECT | KILN_FORMAT_LIBRARY,
      .writes = KILN_FORMAT_CUBIN | KILN_FORMAT_PTX,
      .links = 1,
      .priority = 50,
      // It does not survive a failure: nvJitLink 13.0 then crashes in the next LTO link.
      .traits = KILN_BACKEND_IS_LIBRARY,
      .withheld_variables = "NVVM_IR_VER_CHK NV_NVVM_VERSION LIBNVVM_NVVM_VERSION "
                            "LLVM_OVERRIDE_PRODUCER DUMP_KNOBS_TO_FILE",
  });
  return &kBackend;
}

}  // namespace kiln
