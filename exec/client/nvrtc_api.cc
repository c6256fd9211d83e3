// Answers a program's calls of NVRTC's C API.
//
// Every program object is NVRTC's own, and gets every call that sets it up. Where Kiln has compiled
// in its place, it stays uncompiled, and still answers for the outputs that the compile did not
// have.
#include "library_call.h"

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

struct Program : OfferedCall {};
using Programs = Objects<Program>;

class NvrtcCall : public LibraryCall {
 public:
  using LibraryCall::LibraryCall;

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
        return program->IsAnsweredByKiln() ? GiveOutput(*program) : Forward();
    }
  }

 private:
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
        {{{.path = library_.path, .source = std::move(source), .reports_end = true}}});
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
    if (status == kSuccess) program.LeaveToTool("it has a callback that may cancel it");
    return status;
  }

  // NVRTC keeps parts of a program's earlier compile. While no option is set, only NVRTC itself can
  // be exact about that, so it catches up on the compile that Kiln has made.
  void CatchUp(Program& program) const { CatchUpOnCompile(program, kNvrtcCompileProgram); }

  int Compile(Program& program) const {
    if (std::exchange(program.has_been_compiled, true) && !program.has_overrides) {
      CatchUp(program);
      program.LeaveToTool("its program has been compiled before");
    }
    program.result = {};
    std::optional<Strings> flags = Texts(1);
    if (is_paused || !flags) return Forward();
    program.call.arguments = std::move(*flags);
    if (const std::optional<int> status = OfferOrForward(program)) return *status;
    program.result.log += '\0';
    if (program.IsAnsweredByKiln()) return kSuccess;
    return program.result.error.code == ErrorCode::kInvalidArgument ? kInvalidOption
                                                                    : kCompilationFailed;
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
                                   : Invalid("the PTX of this cubin can no longer be made")) +
                         '\0';
    return false;
  }

  int GiveLoweredName(const std::vector<LoweredName>& names) const {
    if (arguments_[1] == 0 || arguments_[2] == 0) return kInvalidInput;
    const auto found = std::ranges::find(names, Pointer<const char>(1), &LoweredName::expression);
    *Pointer<const char*>(2) = found != names.end() ? found->symbol.c_str() : nullptr;
    return found != names.end() ? kSuccess : kNameExpressionNotValid;
  }

  int Give(const std::string* bytes, int function_for_size) const {
    return bytes != nullptr && arguments_[1] == 0 ? kInvalidInput
                                                  : LibraryCall::Give(bytes, function_for_size);
  }
};

}  // namespace

void PauseNvrtc(bool is_on) { is_paused = is_on; }

int AnswerNvrtc(const kiln_call& call) { return NvrtcCall(call).Answer(); }

}  // namespace kiln::exec
