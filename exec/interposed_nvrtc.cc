// Answers a program's calls of NVRTC's C API.
//
// Every program object is NVRTC's own, and gets every call that sets it up. Where Kiln has compiled
// in its place, it stays uncompiled, and still answers for the outputs that the compile did not
// have.
#include <pthread.h>

#include <cstring>
#include <map>
#include <mutex>

#include "interposer.h"
#include "kiln/support/file.h"
#include "session_client.h"

namespace kiln::exec {
namespace {

// The values of nvrtcResult.
constexpr int kSuccess = 0;
constexpr int kInvalidInput = 3;
constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;
constexpr int kNoNameExpressionsAfterCompilation = 8;
constexpr int kNameExpressionNotValid = 10;
constexpr int kInternalError = 11;

thread_local bool is_paused = false;

struct Program {
  ToolCall call;
  bool has_flow_callback = false;

  // After Kiln's compile. Text has its final NUL.
  std::optional<Artifact> artifact;
  std::optional<std::string> log;
  std::optional<std::string> ptx;
};

// As in NVRTC, only one thread at a time may use a program.
class Programs {
 public:
  static Programs& Get() {
    // Never destroyed, since a program's own destructors may call NVRTC.
    static Programs* const programs = [] {
      const auto unlock = [] { Get().mutex_.unlock(); };
      pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
      return new Programs;
    }();
    return *programs;
  }

  void Add(uintptr_t handle, Program program) {
    const std::scoped_lock lock(mutex_);
    programs_[handle] = std::move(program);
  }
  void Remove(uintptr_t handle) {
    const std::scoped_lock lock(mutex_);
    programs_.erase(handle);
  }
  Program* Find(uintptr_t handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = programs_.find(handle);
    return found != programs_.end() ? &found->second : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<uintptr_t, Program> programs_;
};

// CuPy puts the comments of an empty program's PTX into its cache keys.
std::string Stamped(const std::string& ptx, const std::string& stamp) {
  return ptx + (stamp.empty() ? "" : Fmt("// Kiln's policy: {}\n", stamp)) + '\0';
}

class Call {
 public:
  Call(const kiln_nvrtc& library, kiln_nvrtc_function function, const uintptr_t* arguments)
      : library_(library), function_(function), arguments_(arguments) {}

  int Answer() const {
    if (function_ == kNvrtcCreateProgram) return Create();
    if (function_ == kNvrtcDestroyProgram) {
      if (const auto* handle = Pointer<const uintptr_t>(0)) Programs::Get().Remove(*handle);
      return Forward();
    }
    Program* program = Programs::Get().Find(arguments_[0]);
    if (program == nullptr) return Forward();
    switch (function_) {
      case kNvrtcAddNameExpression:
        return AddNameExpression(*program);
      case kNvrtcSetFlowCallback:
        program->has_flow_callback = true;
        return Forward();
      case kNvrtcCompileProgram:
        return Compile(*program);
      case kNvrtcGetProgramLogSize:
      case kNvrtcGetProgramLog:
        return program->log ? Give(*program->log, kNvrtcGetProgramLogSize) : Forward();
      default:
        return program->artifact ? GiveOutput(*program) : Forward();
    }
  }

  int Forward() const {
    const uintptr_t* a = arguments_;
    return library_.real[function_](a[0], a[1], a[2], a[3], a[4], a[5]);
  }

 private:
  template <class T>
  T* Pointer(size_t index) const {
    return reinterpret_cast<T*>(arguments_[index]);  // NOLINT(performance-no-int-to-ptr)
  }
  int Integer(size_t index) const { return static_cast<int>(arguments_[index]); }

  int Create() const {
    const int status = Forward();
    if (status != kSuccess) return status;
    const char* name = Pointer<const char>(2);
    Source source = Source::Cuda(Pointer<const char>(1),
                                 name != nullptr && *name != '\0' ? name : "default_program");
    for (int i = 0; i < Integer(3); ++i) {
      source.headers.push_back({Pointer<const char*>(5)[i], Pointer<const char*>(4)[i]});
    }
    Programs::Get().Add(*Pointer<uintptr_t>(0),
                        {{.path = RealPath(library_.path), .source = std::move(source)}});
    return status;
  }

  int AddNameExpression(Program& program) const {
    if (program.log && arguments_[1] != 0) return kNoNameExpressionsAfterCompilation;
    const int status = Forward();
    if (status == kSuccess) program.call.source.name_expressions.emplace_back(Pointer<char>(1));
    return status;
  }

  int Compile(Program& program) const {
    program.artifact.reset();
    program.log = program.ptx = std::nullopt;
    const auto* options = Pointer<const char*>(2);
    if (is_paused || Integer(1) < 0 || (Integer(1) > 0 && options == nullptr) ||
        std::count(options, options + Integer(1), nullptr) > 0) {
      return Forward();
    }
    program.call.arguments.assign(options, options + Integer(1));
    const ToolResult result = Offer(
        program.call, program.has_flow_callback ? "it has a callback that may cancel it" : "");
    if (result.error) {
      program.log = Fmt("kiln: error: {}\n", result.error->message) + '\0';
      const bool is_options = result.error->code == ErrorCode::kInvalidArgument;
      return is_options ? kInvalidOption : kCompilationFailed;
    }
    if (!result.artifact) return Forward();
    program.artifact = result.artifact;
    program.log = result.artifact->log() + '\0';
    const bool is_ptx = result.artifact->format() == Format::kPtx;
    const std::string& ptx = is_ptx ? result.artifact->image() : result.ptx_of_cubin;
    if (!ptx.empty()) program.ptx = Stamped(ptx, result.stamp);
    return kSuccess;
  }

  int GiveOutput(Program& program) const {
    const Artifact& artifact = *program.artifact;
    const bool is_cubin =
        artifact.format() == Format::kCubin || artifact.format() == Format::kObject;
    switch (function_) {
      case kNvrtcGetLoweredName:
        return GiveLoweredName(artifact);
      case kNvrtcGetCUBINSize:
      case kNvrtcGetCUBIN:
        return is_cubin ? Give(artifact.image(), kNvrtcGetCUBINSize) : Forward();
      case kNvrtcGetPTXSize:
      case kNvrtcGetPTX:
        if (is_cubin && !program.ptx && !MakePtx(program)) return kInternalError;
        return program.ptx ? Give(*program.ptx, kNvrtcGetPTXSize) : Forward();
      default:
        return artifact.format() == Format::kLtoIr ? Give(artifact.image(), kNvrtcGetLTOIRSize)
                                                   : Forward();
    }
  }

  // With an option set, the PTX is a request of its own. Few programs ask, so it waits until then.
  static bool MakePtx(Program& program) {
    ToolCall call = program.call;
    call.environment = CurrentEnvironment();
    // A header or an option may have changed since the compile.
    const std::optional<Artifact> again = CompileToolCall(call).artifact;
    call.wants_ptx = true;
    const bool is_unchanged = again && again->image() == program.artifact->image();
    const ToolResult result = is_unchanged ? CompileToolCall(call) : ToolResult();
    if (result.artifact) {
      std::string ptx = result.artifact->image();
      // A name in an unnamed namespace differs from one compile to the next.
      for (const LoweredName& name : program.artifact->contents().names) {
        ptx = ReplaceAll(ptx, result.artifact->Symbol(name.expression), name.symbol);
      }
      program.ptx = Stamped(ptx, result.stamp);
    } else {
      program.log = std::string(
                        "kiln: error: the PTX of this cubin can no longer be made; fetch it "
                        "before its headers or options change\n") +
                    '\0';
    }
    return result.artifact.has_value();
  }

  int GiveLoweredName(const Artifact& artifact) const {
    if (arguments_[1] == 0 || arguments_[2] == 0) return kInvalidInput;
    for (const LoweredName& name : artifact.contents().names) {
      if (name.expression != Pointer<const char>(1)) continue;
      *Pointer<const char*>(2) = name.symbol.c_str();
      return kSuccess;
    }
    return kNameExpressionNotValid;
  }

  // Each output has one function for its size, and one for its bytes.
  int Give(const std::string& bytes, kiln_nvrtc_function for_size) const {
    if (arguments_[1] == 0) return kInvalidInput;
    if (function_ == for_size) {
      *Pointer<size_t>(1) = bytes.size();
    } else {
      bytes.copy(Pointer<char>(1), bytes.size());
    }
    return kSuccess;
  }

  const kiln_nvrtc& library_;
  const kiln_nvrtc_function function_;
  const uintptr_t* const arguments_;
};

}  // namespace
}  // namespace kiln::exec

int kiln_interpose_nvrtc(const kiln_nvrtc* library, kiln_nvrtc_function function,
                         const uintptr_t* arguments) {
  return kiln::exec::Call(*library, function, arguments).Answer();
}

void kiln_interpose_pause(int is_on) { kiln::exec::is_paused = is_on != 0; }
