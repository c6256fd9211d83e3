// From `nvcc --help`, `ptxas --help` and the guides of NVRTC, libNVVM and nvJitLink, of CUDA 13.0.
#include "kiln/config/flags.h"

namespace kiln {
namespace flag_table {
namespace {

using enum Arity;
using namespace option;

// A bit for each `Tool`, in its order.
constexpr uint8_t kNvrtc = 1, kNvcc = 2, kPtxas = 4, kNvvm = 8, kLink = 16;
constexpr uint8_t kSource = kNvrtc | kNvcc, kLibraries = kNvvm | kLink, kPrograms = kNvcc | kPtxas;

constexpr int kPlain = kExact | kSafeInTarget;

struct FlagRow {
  int tools;
  // Commas separate flags. Each has its long name, and then its short name if that differs.
  const char* names;
  Arity arity;
  int traits = 0;
  OptionName option = {""};
};

// The first row that fits is the one that is read and spelled.
constexpr FlagRow kFlagRows[] = {
    // The route
    {kSource | kLibraries, "gpu-architecture arch", kValue, kExact, kArch},
    {kPtxas, "gpu-name arch", kValue, kExact, kArch},
    {kSource, "relocatable-device-code rdc", kBoolean, kExact, kRelocatableDeviceCode},
    {kNvrtc, "device-c dc", kSwitch, kExact, kRelocatableDeviceCode},
    {kNvcc, "device-c dc", kSwitch, kMakesOtherFiles, kRelocatableDeviceCode},
    {kSource, "device-w dw", kSwitch, kNegates, kRelocatableDeviceCode},
    {kNvrtc, "dlink-time-opt dlto", kSwitch, kExact, kLinkTimeOptimization},
    {kNvcc, "dlink-time-opt dlto", kSwitch, 0, kLinkTimeOptimization},
    {kNvcc | kLink, "lto", kSwitch, 0, kLinkTimeOptimization},
    {kNvvm, "gen-lto", kSwitch, 0, kLinkTimeOptimization},

    // Arithmetic
    {kSource, "use_fast_math", kSwitch, kExact, kFastMath},
    {0, "use-fast-math", kSwitch, 0, kFastMath},
    {kSource | kLibraries, "ftz", kBoolean, kExact, kFtz},
    {kSource | kLibraries, "prec-div", kBoolean, kExact, kPrecDiv},
    {kSource | kLibraries, "prec-sqrt", kBoolean, kExact, kPrecSqrt},
    {kSource | kPtxas, "fmad", kBoolean, kPlain, kFma},
    {kLibraries, "fma", kBoolean, kExact, kFma},

    // Code generation
    {kSource | kPtxas | kLink, "maxrregcount", kValue, kPlain, kMaxRegisterCount},
    {kNvvm, "maxreg", kValue, 0, kMaxRegisterCount},
    {kSource, "device-debug G", kSwitch, kExact, kDebug},
    {kSource | kPtxas | kLink, "generate-line-info lineinfo", kSwitch, kPlain, kLineinfo},
    {kSource, "dopt", kOptional, 0, kDeviceCodeOptimize},
    {kNvvm, "opt", kValue, 0, kOptimizationLevel},
    {kSource | kPtxas, "Ofast-compile Ofc", kValue, kPlain, kOfastCompile},
    {kSource | kPtxas, "extensible-whole-program ewp", kSwitch, kExact, kExtensibleWholeProgram},
    {kSource, "extra-device-vectorization", kSwitch, kExact, kExtraDeviceVectorization},
    {kSource, "gen-opt-lto", kSwitch, 0, kGenOptLto},
    {kSource, "restrict", kSwitch, kExact, kRestrict},
    {kNvrtc | kNvvm, "numba-debug", kSwitch, 0, kNumbaDebug},
    {kSource, "frandom-seed", kValue, 0, kFrandomSeed},
    {kSource | kPtxas | kLink, "split-compile", kValue, kSafeInTarget, kSplitCompile},
    {kSource | kLink, "ptxas-options Xptxas", kList, kExact | kForwards, kPtxasOptions},

    // The source language
    {kSource, "std", kValue, kExact | kNeedsEquals, kStd},
    {kSource, "define-macro D", kList, kExact | kJoined, kDefineMacro},
    {kSource, "undefine-macro U", kList, kExact | kJoined, kUndefineMacro},
    {kSource, "include-path I", kList, kExact | kJoined | kNamesFile, kIncludePath},
    {kNvcc, "system-include isystem", kList, kNamesFile, kIncludePath},
    {kSource, "pre-include include", kList, kExact | kNamesFile, kPreInclude},
    {kNvrtc, "no-source-include", kSwitch, kExact, kNoSourceInclude},
    {kNvrtc, "device-as-default-execution-space default-device", kSwitch, kExact,
     kDeviceAsDefaultExecutionSpace},
    {kNvrtc, "device-int128", kSwitch, kExact, kDeviceInt128},
    {kNvrtc, "device-float128", kSwitch, kExact, kDeviceFloat128},
    {kNvrtc, "builtin-move-forward", kBoolean, kExact, kBuiltinMoveForward},
    {kNvrtc, "builtin-initializer-list", kBoolean, kExact, kBuiltinInitializerList},
    {kNvrtc, "minimal", kSwitch, kExact, kMinimal},

    // Linking
    {kLink, "kernels-used", kList, 0, kKernelsUsed},
    {kLink, "variables-used", kList, 0, kVariablesUsed},
    {kLink, "optimize-unused-variables", kSwitch, 0, kOptimizeUnusedVariables},
    {kNvcc | kLink, "split-compile-extended", kValue, 0, kSplitCompileExtended},

    // Diagnostics
    {kSource | kPtxas, "disable-warnings w", kSwitch, kPlain, kDisableWarnings},
    {kSource, "diag-error", kList, kExact, kDiagError},
    {kSource, "diag-suppress", kList, kExact, kDiagSuppress},
    {kSource, "diag-warn", kList, kExact, kDiagWarn},
    {kSource, "brief-diagnostics brief-diag", kBoolean, 0, kBriefDiagnostics},
    {kSource, "no-display-error-number no-err-no", kSwitch, kExact, kNoDisplayErrorNumber},
    {kSource, "display-error-number err-no", kSwitch, kNegates, kNoDisplayErrorNumber},
    {kSource, "optimization-info opt-info", kValue, 0, kOptimizationInfo},
    {kLink, "verbose", kSwitch, kSafeInTarget, kVerbose},
    {kNvcc, "resource-usage res-usage", kSwitch, kExact, kVerbose},
    {kSource, "time", kOptional, kNamesFile | kActsBeyondPlan, kTime},
    {kLink, "time", kSwitch, 0, kTime},
    {kSource, "fdevice-time-trace", kValue, kNamesFile | kActsBeyondPlan, kFdeviceTimeTrace},
    {kSource, "fdevice-syntax-only", kSwitch, 0, kFdeviceSyntaxOnly},

    // Precompiled headers and the driver's cache
    {kNvrtc, "pch", kSwitch, kExact, kPch},
    {kNvrtc, "create-pch", kValue, kNamesFile, kCreatePch},
    {kNvrtc, "use-pch", kValue, kNamesFile, kUsePch},
    {kNvrtc, "pch-dir", kValue, kNamesFile, kPchDir},
    {kNvrtc, "pch-verbose", kBoolean, 0, kPchVerbose},
    {kNvrtc, "pch-messages", kBoolean, 0, kPchMessages},
    {kNvrtc, "instantiate-templates-in-pch", kBoolean, 0, kInstantiateTemplatesInPch},
    {kNvrtc | kLink, "no-cache", kSwitch, 0, kNoCache},

    // nvcc's input and output
    {kNvcc, "cubin, ptx", kSwitch, kExact | kPicksOutput},
    {kNvcc, "generate-code gencode", kList, kExact | kPicksOutput},
    {kNvcc, "gpu-code code", kList, kPicksOutput},
    {kNvcc, "fatbin, compile c", kSwitch, kPicksOutput | kMakesOtherFiles},
    {kNvcc, "optix-ir, ltoir, lib, link", kSwitch, kMakesOtherFiles},
    {kNvcc, "keep, save-temps, clean-targets clean, objdir-as-tempdir objtemp", kSwitch,
     kMakesOtherFiles | kActsBeyondPlan},
    {kNvcc,
     "generate-dependencies-with-compile MD, generate-nonsystem-dependencies-with-compile MMD, "
     "generate-dependency-targets MP",
     kSwitch, kMakesOtherFiles},
    {kNvcc, "dependency-output MF, dependency-target-name MT", kValue, kMakesOtherFiles},
    {kNvcc,
     "output-directory odir, input-drive-prefix idp, dependency-drive-prefix ddp, "
     "drive-prefix dp",
     kValue, kMakesOtherFiles | kNamesFile},
    {kNvcc, "keep-dir", kValue, kMakesOtherFiles | kNamesFile},
    {kPrograms, "output-file o", kValue, kExact | kPicksOutput | kNamesFile},
    {kPrograms, "options-file optf", kList, kNamesFile},
    {kNvcc, "libdevice-directory ldir", kValue, kNamesFile},
    {kNvcc, "x", kValue, kExact | kForHost},
    {kPrograms, "version V, help h", kSwitch, kOnlyAsks},
    {kNvcc, "list-gpu-arch arch-ls, list-gpu-code code-ls, dryrun", kSwitch, kOnlyAsks},

    // nvcc's device side
    {kNvcc,
     "O0, O1, O2, O3, m64, expt-relaxed-constexpr, expt-extended-lambda, extended-lambda, "
     "Wno-deprecated-gpu-targets",
     kSwitch, kPlain | kNeedlessInNvrtc},
    {kNvcc, "allow-unsupported-compiler", kSwitch, kExact | kNeedlessInNvrtc},
    {kNvcc, "forward-unknown-to-host-compiler", kSwitch, kNeedlessInNvrtc},
    {kNvcc, "Wno-deprecated-declarations", kSwitch, kPlain},
    {kNvcc, "verbose v", kSwitch, kSafeInTarget | kActsBeyondPlan},
    {kNvcc, "Werror, jump-table-density jtd", kValue, kSafeInTarget},
    {kPrograms, "device-stack-protector", kBoolean, kSafeInTarget},
    {kPrograms, "machine m", kValue},
    {kSource, "Xcudafe, Xcicc", kList, kForwards},
    {kSource, "Xnvvm, nvlink-options Xnvlink, archive-options Xarchive", kList, kForwards},
    {kNvrtc, "modify-stack-limit", kBoolean, kSafeInTarget},

    // nvcc's host side
    {kNvcc, "compiler-options Xcompiler", kList, kExact | kForHost | kForwards},
    {kNvcc, "compiler-bindir ccbin", kValue, kExact | kForHost | kNamesFile},
    {kNvcc, "debug g", kSwitch, kPlain | kForHost},
    {kNvcc, "optimize O", kValue, kSafeInTarget | kForHost},
    {kNvcc, "shared", kSwitch, kForHost | kMakesOtherFiles},
    {kNvcc, "linker-options Xlinker, Xfatbin", kList, kForHost | kForwards},
    {kNvcc, "library l, library-path L", kList, kForHost | kJoined | kNamesFile},
    {kNvcc, "threads t", kValue, kForHost | kJoined},
    {kNvcc,
     "cudart, default-stream, compress-mode, static-global-template-stub, "
     "device-entity-has-hidden-visibility",
     kValue, kForHost},
    {kNvcc,
     "profile pg, no-exceptions noeh, use-local-env, forward-unknown-to-host-linker, no-compress, "
     "forward-unknown-opts, Wreorder, Wext-lambda-captures-this, Wdefault-stream-launch",
     kSwitch, kForHost},
    {0, "Wall, Wextra, fPIC, Ofast", kSwitch, kForHost},

    // ptxas. These come last, since nvcc has other meanings for -g, -O, -v, -c and -Werror.
    {kPtxas | kLibraries, "device-debug g", kSwitch, kPlain, kDebug},
    {kPtxas | kLink, "opt-level O", kValue, kPlain | kJoined, kOptimizationLevel},
    {kPtxas, "verbose v", kSwitch, kSafeInTarget, kVerbose},
    {kPtxas, "compile-only c", kSwitch, kMakesOtherFiles},
    {kPtxas, "entry e", kList},
    {kPrograms, "apply-controls", kValue, kNamesFile},
    {kPtxas,
     "allow-expensive-optimizations, def-load-cache dlcm, def-store-cache dscm, maxntid, "
     "force-load-cache flcm, force-store-cache fscm, minnctapersm, regAllocOptLevel, "
     "register-usage-level regUsageLevel",
     kValue, kSafeInTarget},
    {kPtxas,
     "warning-as-error Werror, disable-optimizer-constants disable-optimizer-consts, "
     "dont-merge-basicblocks no-bb-merge, optimize-float-atomics opt-fp-atomics, "
     "override-directive-values, return-at-end ret-end, warn-on-spills warn-spills, "
     "warn-on-double-precision-use warn-double-usage, warn-on-local-memory-usage warn-lmem-usage, "
     "suppress-stack-size-warning, suppress-debug-info",
     kSwitch, kSafeInTarget},

    // What libNVVM and nvJitLink have beyond Kiln's options
    {kLibraries, "jump-table-density", kValue, kSafeInTarget},
    {kNvvm, "generate-line-info", kSwitch, kSafeInTarget},
    {kNvvm, "Ofast-compile, split-compile", kValue, kSafeInTarget},
    {kLink, "ptx", kSwitch, kExact | kPicksOutput},
};

}  // namespace
}  // namespace flag_table

const std::vector<VendorFlag>& VendorFlags() {
  // Never destroyed, so that a Compiler in a static object can outlive it.
  static const auto* const flags = [] {
    auto* all = new std::vector<VendorFlag>;
    for (const auto& row : flag_table::kFlagRows) {
      for (const std::string& text : Split(row.names, ",")) {
        const Strings names = Split(text, " ");
        all->push_back({names.front(), names.back(), static_cast<uint8_t>(row.tools), row.arity,
                        static_cast<uint16_t>(row.traits), row.option});
      }
    }
    return all;
  }();
  return *flags;
}

}  // namespace kiln
