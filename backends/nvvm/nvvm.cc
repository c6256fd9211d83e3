// NVVM IR to PTX or LTO IR, through libNVVM.
#include <algorithm>
#include <list>

#include "kiln/artifact/image.h"
#include "kiln/artifact/ptx.h"
#include "kiln/backends/common/flags.h"
#include "kiln/backends/common/ir_arithmetic.h"
#include "kiln/support/file.h"
#include "kiln/support/shared_library.h"

namespace kiln {
namespace {

constexpr int kOutOfMemory = 1;
constexpr int kInvalidOption = 7;

class Nvvm {
 public:
  StepStatus Open(const Step& step) {
    KILN_TRY(const std::string path, step.Tool("nvvm"));
    KILN_TRY(const SharedLibrary library, SharedLibrary::Open(path));
    KILN_TRY(library.Require(create_, "nvvmCreateProgram"));
    KILN_TRY(library.Require(destroy_, "nvvmDestroyProgram"));
    KILN_TRY(library.Require(add_, "nvvmAddModuleToProgram"));
    KILN_TRY(library.Require(add_lazily_, "nvvmLazyAddModuleToProgram"));
    KILN_TRY(library.Require(compile_, "nvvmCompileProgram"));
    KILN_TRY(library.Require(result_size_, "nvvmGetCompiledResultSize"));
    KILN_TRY(library.Require(result_, "nvvmGetCompiledResult"));
    KILN_TRY(library.Require(log_size_, "nvvmGetProgramLogSize"));
    KILN_TRY(library.Require(log_, "nvvmGetProgramLog"));
    for (const std::string& libdevice : step.Tools("libdevice")) {
      KILN_TRY(libdevice_, ReadFile(libdevice));
    }
    step.Log(path);
    return {};
  }

  StepStatus Run(const Step& step) const {
    if (!step.command().empty()) return RunProgramsCall(step);
    const bool is_prepared = step.input().format == KILN_FORMAT_PREPARED_IR;
    if (!is_prepared) KILN_TRY(CheckUnprepared(step));
    const Flags flags = Spell(step);
    step.ReportFlags(flags.list());
    if (step.Writes(KILN_FORMAT_LTOIR)) {
      // Only PTX shows what libNVVM cannot compile, which would otherwise fail the link.
      Strings for_ptx = flags.list();
      std::erase(for_ptx, "-gen-lto");
      KILN_TRY(const Compiled probe, Compile(step, for_ptx));
      if (FlushesBfloats(probe.output)) {
        return Decline(
            "under ftz its LTO IR becomes instructions for bfloat that PTX does not have");
      }
    }
    KILN_TRY(const Compiled compiled, Compile(step, flags.list()));
    if (Contains(BytesOf(step.input()), "\"nvvm.blocksareclusters\"") &&
        step.Writes(KILN_FORMAT_PTX) && !Contains(compiled.output, ".blocksareclusters")) {
      return Decline("libNVVM drops the attribute nvvm.blocksareclusters");
    }
    step.Log(compiled.log);
    const bool flushes = step.Writes(KILN_FORMAT_PTX) && step.Get(option::kFtz);
    step.AddOutput(flushes ? KeepHalfSubnormals(compiled.output) : compiled.output);
    return {};
  }

 private:
  // An input that is a library is added lazily, and an empty one is libdevice. Only the user's
  // options change the program's IR.
  StepStatus RunProgramsCall(const Step& step) const {
    Strings flags = CommandFlags(step, Tool::kNvvm);
    step.ReportFlags(flags);
    std::list<std::string> texts;
    std::vector<Module> modules;
    for (const kiln_file* file : step.inputs()) {
      Module& module = modules.emplace_back(
          Module{BytesOf(*file), file->name, file->format == KILN_FORMAT_LIBRARY});
      if (module.bytes.empty()) module.bytes = libdevice_;
      const bool restricts = !step.Get(option::kFastMath) || !step.Get(option::kFma) ||
                             step.Get(option::kPrecDiv) || step.Get(option::kPrecSqrt);
      if (!restricts || SniffFormat(module.bytes) == Format::kIr) continue;
      const ir::Arithmetic arithmetic(step);
      module.bytes = texts.emplace_back(ir::FilterFastMathFlags(
          module.bytes, [&](std::string_view flag) { return arithmetic.Allows(flag); }));
    }
    const Compiled compiled = Call(modules, flags);
    if (compiled.code == kOutOfMemory)
      step.Report(KILN_REPORT_WORKER_SPOILED, "libNVVM ran out of memory");
    if (compiled.code == kInvalidOption) return BadOption("{}", compiled.log);
    if (compiled.code != 0) return Failed(compiled.log);
    step.Log(compiled.log);
    step.AddOutput(compiled.output);
    if (step.raw().wants_ptx != 0 && std::erase(flags, "-gen-lto") > 0) {
      step.Report(KILN_REPORT_PTX_OF_CUBIN, Call(modules, flags).output);
    }
    return {};
  }

  static StepStatus CheckUnprepared(const Step& step) {
    if (step.Get(option::kReferenceMath)) {
      return Decline("reference_math needs the LLVM plugin, which is not installed");
    }
    // The flags alone make math precise. Making it fast also takes other library calls.
    if (!step.Get(option::kFastMath)) step.Honour(option::kFastMath);
    step.Honour(option::kReferenceMath);
    return {};
  }

  Flags Spell(const Step& step) const {
    using namespace option;
    Flags flags(step, Tool::kNvvm);
    flags.Add(kArch, step.arch().Virtual());
    if (step.Writes(KILN_FORMAT_LTOIR)) flags.Add(kLinkTimeOptimization);
    flags.Booleans({kFtz, kPrecDiv, kPrecSqrt, kFma});
    const bool debug = step.Use(kDebug);
    const bool optimize = step.Optimizes();
    if (debug && !optimize) flags.Add(kDebug);
    if (!optimize) flags.Add(kOptimizationLevel, "0");
    if (!step.Get(kNumbaDebug) || Accepts("-numba-debug")) flags.Switches({kNumbaDebug});
    flags.Extra();
    return flags;
  }

  struct Module {
    std::string_view bytes;
    const char* name;
    bool is_lazy = false;
  };

  struct Compiled {
    std::string output;
    std::string log;
    int code = 0;
  };

  Compiled Call(const std::vector<Module>& modules, const Strings& flags) const {
    std::vector<const char*> pointers = Pointers(flags);
    void* program = nullptr;
    int code = create_(&program);
    for (const auto& [bytes, name, is_lazy] : modules) {
      if (code == 0)
        code = (is_lazy ? add_lazily_ : add_)(program, bytes.data(), bytes.size(), name);
    }
    if (code == 0) code = compile_(program, static_cast<int>(pointers.size()), pointers.data());
    Compiled compiled = {code == 0 ? Fetch(program, result_size_, result_) : "",
                         Fetch(program, log_size_, log_), code};
    destroy_(&program);
    std::erase(compiled.log, '\0');
    return compiled;
  }

  StepResult<Compiled> Compile(const Step& step, const Strings& flags) const {
    std::vector<Module> modules;
    for (const kiln_file* file : step.inputs()) modules.push_back({BytesOf(*file), file->name});
    if (step.Use(option::kUseLibdevice) && !libdevice_.empty()) {
      modules.push_back({libdevice_, "libdevice", /*is_lazy=*/true});
    }
    auto [output, log, code] = Call(modules, flags);
    if (!log.empty() && !log.ends_with('\n')) log += '\n';
    if (code == kInvalidOption) return BadOption("{}", log);
    if (code == kOutOfMemory) {
      step.Report(KILN_REPORT_UNCACHEABLE, "libNVVM ran out of memory");
      step.Report(KILN_REPORT_WORKER_SPOILED, "libNVVM ran out of memory");
    }
    // It can report success for code that it did not generate (13.0), so the output is checked.
    if (code != 0 || Contains(log, "error:")) {
      return Decline("libNVVM rejects it (error {}): {}", code, Trim(log));
    }
    if (Contains(log, "Cannot do atomic on local memory")) {
      return Decline("libNVVM turns an atomic instruction on local memory into a trap");
    }
    if (const std::string stray = StrayIntrinsic(output); !stray.empty()) {
      return Decline("it calls {}, which libNVVM does not know", stray);
    }
    return Compiled{std::move(output), std::move(log)};
  }

  bool Accepts(const char* flag) const {
    constexpr std::string_view kEmptyModule =
        "target datalayout = \"e-i64:64-i128:128-v16:16-v32:32-n16:32:64\"\n"
        "target triple = \"nvptx64-nvidia-cuda\"\n"
        "!nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}\n";
    void* program = nullptr;
    create_(&program);
    add_(program, kEmptyModule.data(), kEmptyModule.size(), "probe");
    const int code = compile_(program, 1, &flag);
    destroy_(&program);
    return code == 0;
  }

  // Such PTX is mended before it is assembled, but a link assembles its own.
  static bool FlushesBfloats(std::string_view ptx) {
    return std::ranges::any_of(Lines(ptx), [](std::string_view line) {
      return Contains(line, ".ftz") && Contains(line, ".bf16") && !Contains(line, "cvt.") &&
             !Contains(line, "ex2.");
    });
  }

  // An unknown intrinsic becomes an external function that nothing defines.
  static std::string StrayIntrinsic(std::string_view ptx) {
    for (const std::string_view line : Lines(Contains(ptx, " llvm.") ? ptx : "")) {
      const size_t at = line.find(" llvm.");
      if (line.starts_with(".extern .func") && at != std::string_view::npos)
        return std::string(Trim(line.substr(at)));
    }
    return "";
  }

  static std::string Fetch(void* program, int (*size)(void*, size_t*), int (*copy)(void*, char*)) {
    size_t count = 0;
    if (size(program, &count) != 0) return "";
    std::string bytes(count, '\0');
    return copy(program, bytes.data()) == 0 ? bytes : "";
  }

  int (*create_)(void**) = nullptr;
  int (*destroy_)(void**) = nullptr;
  int (*add_)(void*, const char*, size_t, const char*) = nullptr;
  int (*add_lazily_)(void*, const char*, size_t, const char*) = nullptr;
  int (*compile_)(void*, int, const char**) = nullptr;
  int (*result_size_)(void*, size_t*) = nullptr;
  int (*result_)(void*, char*) = nullptr;
  int (*log_size_)(void*, size_t*) = nullptr;
  int (*log_)(void*, char*) = nullptr;
  std::string libdevice_;
};

}  // namespace

const kiln_backend* NvvmBackend() {
  static constexpr kiln_backend kBackend = Implement<Nvvm>({
      .name = "nvvm",
      .description = "NVIDIA's IR compiler library",
      .reads = KILN_FORMAT_IR | KILN_FORMAT_PREPARED_IR,
      .writes = KILN_FORMAT_PTX | KILN_FORMAT_LTOIR,
      .priority = 80,
      .traits = KILN_BACKEND_IS_LIBRARY | KILN_BACKEND_SURVIVES_FAILURE |
                KILN_BACKEND_CRASHES_ON_VALID_INPUT | KILN_BACKEND_WRITES_INVALID_PTX,
      .withheld_variables =
          "NVVM_IR_VER_CHK NV_NVVM_VERSION LIBNVVM_NVVM_VERSION LLVM_OVERRIDE_PRODUCER",
  });
  return &kBackend;
}

}  // namespace kiln
