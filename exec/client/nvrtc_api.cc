// Answers a program's calls of NVRTC's C API.
//
// Every program object is NVRTC's own, and gets every call that sets it up. Where Kiln has compiled
// in its place, it stays uncompiled, and still answers for the outputs that the compile did not
// have.
#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "kiln/exec/client_interface.h"
#include "kiln/support/text.h"
#include "offer.h"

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
  // Of the latest compile. Unless Kiln left that to NVRTC, it answers every question about it.
  ToolResult result;
  bool has_been_compiled = false;
  bool has_caught_up = false;  // NVRTC has repeated the compile that Kiln made.
  bool has_overrides = false;

  bool IsCompiledByKiln() const { return result.ending == ToolResult::Ending::kDone; }
  const std::string* Buffer(std::string_view name) const {
    const auto found = std::ranges::find(result.buffers, name, &ToolResult::Output::name);
    return found != result.buffers.end() ? &found->bytes : nullptr;
  }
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

class ApiCall {
 public:
  ApiCall(const kiln_nvrtc& library, kiln_nvrtc_function function, const uintptr_t* arguments)
      : library_(library), function_(function), arguments_(arguments) {}

  int Answer() const {
    if (function_ == kNvrtcCreateProgram) return Create();
    if (function_ == kNvrtcDestroyProgram) {
      if (const auto* handle = Pointer<const uintptr_t>(0)) Programs::Get().Remove(*handle);
      return Forward();
    }
    Program* program = Programs::Get().Find(arguments_[0]);
    if (program == nullptr) {
      const bool is_unseen_compile = function_ == kNvrtcCompileProgram && arguments_[0] != 0;
      const char* reason = "its program was not made by nvrtcCreateProgram";
      return is_unseen_compile && kiln_client_report_bypass("nvrtc", reason) == 0 ? kInvalidOption
                                                                                  : Forward();
    }
    switch (function_) {
      case kNvrtcAddNameExpression:
        return AddNameExpression(*program);
      case kNvrtcSetFlowCallback:
        return SetFlowCallback(*program);
      case kNvrtcCompileProgram:
        return Compile(*program);
      case kNvrtcGetProgramLogSize:
      case kNvrtcGetProgramLog:
        return program->result.log.empty() ? Forward()
                                           : Give(&program->result.log, kNvrtcGetProgramLogSize);
      default:
        return program->IsCompiledByKiln() ? GiveOutput(*program) : Forward();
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
    Programs::Get().Add(
        *Pointer<uintptr_t>(0),
        {{.path = library_.path, .source = std::move(source), .reports_end = true}});
    return status;
  }

  int AddNameExpression(Program& program) const {
    if (!program.result.log.empty() && arguments_[1] != 0)
      return kNoNameExpressionsAfterCompilation;
    const int status = Forward();
    if (status == kSuccess) program.call.source.name_expressions.emplace_back(Pointer<char>(1));
    return status;
  }

  int SetFlowCallback(Program& program) const {
    // The callback must not see the compile by which NVRTC catches up.
    if (!program.has_overrides) CatchUp(program);
    const int status = Forward();
    if (status == kSuccess) {
      program.call.action = ToolCall::Action::kReportBypass;
      program.call.bypass_reason = "it has a callback that may cancel it";
    }
    return status;
  }

  // NVRTC keeps parts of a program's earlier compile. While no option is set, only NVRTC itself can
  // be exact about that, so it catches up on the compile that Kiln has made.
  void CatchUp(Program& program) const {
    if (!program.IsCompiledByKiln() || std::exchange(program.has_caught_up, true)) return;
    const std::vector<const char*> options = Pointers(program.call.arguments);
    library_.real[kNvrtcCompileProgram](arguments_[0], program.call.arguments.size(),
                                        reinterpret_cast<uintptr_t>(options.data()), 0, 0, 0);
  }

  void PrepareSecondCompile(Program& program) const {
    CatchUp(program);
    program.call.action = ToolCall::Action::kReportBypass;
    program.call.bypass_reason = "its program has been compiled before";
  }

  int Compile(Program& program) const {
    if (std::exchange(program.has_been_compiled, true) && !program.has_overrides) {
      PrepareSecondCompile(program);
    }
    program.result = {};
    const auto* options = Pointer<const char*>(2);
    if (is_paused || Integer(1) < 0 || (Integer(1) > 0 && options == nullptr) ||
        std::count(options, options + Integer(1), nullptr) > 0) {
      return Forward();
    }
    program.call.arguments.assign(options, options + Integer(1));
    ToolResult& result = program.result = Offer(program.call);
    program.has_overrides = !result.overrides.empty();
    if (result.ending == ToolResult::Ending::kLeftToTool) {
      const BypassTimer timer(std::exchange(result, {}));
      const int status = Forward();
      timer.Report();
      return status;
    }
    if (result.ending == ToolResult::Ending::kDone) {
      result.log += '\0';
      return kSuccess;
    }
    result.log = LogOf(result.error);
    return result.error.code == ErrorCode::kInvalidArgument ? kInvalidOption : kCompilationFailed;
  }

  static std::string LogOf(const Error& error) {
    return Fmt("kiln: error: {}\n", error.message) + '\0';
  }

  int GiveOutput(Program& program) const {
    switch (function_) {
      case kNvrtcGetLoweredName:
        return GiveLoweredName(program.result.names);
      case kNvrtcGetCUBINSize:
      case kNvrtcGetCUBIN:
        return Give(program.Buffer("CUBIN"), kNvrtcGetCUBINSize);
      case kNvrtcGetPTXSize:
      case kNvrtcGetPTX:
        return MakeMissingPtx(program) ? Give(program.Buffer("PTX"), kNvrtcGetPTXSize)
                                       : kInternalError;
      case kNvrtcGetNVVMSize:  // NVRTC 12's older name for LTO IR.
      case kNvrtcGetNVVM:
        return Give(program.Buffer("LTOIR"), kNvrtcGetNVVMSize);
      default:
        return Give(program.Buffer("LTOIR"), kNvrtcGetLTOIRSize);
    }
  }

  // With an option set, a cubin's PTX is a request of its own. Few programs ask, so it waits until
  // then. Returns false if it cannot be made.
  static bool MakeMissingPtx(Program& program) {
    if (program.Buffer("CUBIN") == nullptr || program.Buffer("PTX") != nullptr) return true;
    ToolCall call = program.call;
    call.action = ToolCall::Action::kMakePtx;
    call.reports_end = false;
    call.cubin = *program.Buffer("CUBIN");
    const ToolResult made = Offer(std::move(call));
    for (const ToolResult::Output& ptx : made.buffers) program.result.buffers.push_back(ptx);
    if (!made.buffers.empty()) return true;
    program.result.log = LogOf(made.ending == ToolResult::Ending::kFailed
                                   ? made.error
                                   : Invalid("the PTX of this cubin can no longer be made"));
    return false;
  }

  int GiveLoweredName(const std::vector<LoweredName>& names) const {
    if (arguments_[1] == 0 || arguments_[2] == 0) return kInvalidInput;
    const auto found = std::ranges::find(names, Pointer<const char>(1), &LoweredName::expression);
    *Pointer<const char*>(2) = found != names.end() ? found->symbol.c_str() : nullptr;
    return found != names.end() ? kSuccess : kNameExpressionNotValid;
  }

  // Each output has one function for its size, and one for its bytes. NVRTC answers for one that
  // the compile did not have.
  int Give(const std::string* bytes, kiln_nvrtc_function for_size) const {
    if (bytes == nullptr) return Forward();
    if (arguments_[1] == 0) return kInvalidInput;
    if (function_ == for_size) {
      *Pointer<size_t>(1) = bytes->size();
    } else {
      bytes->copy(Pointer<char>(1), bytes->size());
    }
    return kSuccess;
  }

  const kiln_nvrtc& library_;
  const kiln_nvrtc_function function_;
  const uintptr_t* const arguments_;
};

}  // namespace
}  // namespace kiln::exec

int kiln_client_nvrtc(const kiln_nvrtc* library, kiln_nvrtc_function function,
                      const uintptr_t* arguments) {
  return kiln::exec::ApiCall(*library, function, arguments).Answer();
}

void kiln_client_pause(int is_on) { kiln::exec::is_paused = is_on != 0; }
