// Answers a program's calls of libNVVM's C API. As with NVRTC, each program object is the library's
// own, and gets every call but the compile.
#include "kiln/support/hash.h"
#include "library_call.h"

namespace kiln::exec {
namespace {

struct NvvmProgram : OfferedCall {};
using NvvmPrograms = Objects<NvvmProgram>;

// The module that the session has said it has itself, for the library that this thread used last.
thread_local std::pair<const kiln_library*, Digest> known_module;

class NvvmCall : public LibraryCall {
 public:
  using LibraryCall::LibraryCall;

  int Answer() const {
    if (function_ == kNvvmCreateProgram) return Create();
    if (function_ == kNvvmDestroyProgram) {
      if (const auto* handle = Pointer<const uintptr_t>(0)) NvvmPrograms::Get().Remove(*handle);
      return Forward();
    }
    NvvmProgram* program = NvvmPrograms::Get().Find(arguments_[0]);
    if (program == nullptr) return Forward();
    switch (function_) {
      case kNvvmGetProgramLogSize:
      case kNvvmGetProgramLog:
        return Give(program->result.log.empty() ? nullptr : &program->result.log,
                    kNvvmGetProgramLogSize);
      case kNvvmGetCompiledResultSize:
      case kNvvmGetCompiledResult:
        return Give(program->Buffer("Result"), kNvvmGetCompiledResultSize);
      default:
        return Change(*program);
    }
  }

 private:
  // The values of nvvmResult.
  enum : uint8_t { kDone = 0, kBadOption = 7, kFailed = 9 };

  int Create() const {
    const int status = Forward();
    if (status != kDone) return status;
    NvvmPrograms::Get().Add(*Pointer<uintptr_t>(0),
                            {{{.tool = Tool::kNvvm, .path = library_.path, .reports_end = true}}});
    return status;
  }

  int Change(NvvmProgram& program) const {
    // Only the library knows what an earlier compile has left of a program.
    if (program.has_been_compiled && !program.has_overrides) {
      CatchUpOnCompile(program, kNvvmCompileProgram);
      program.result = {};
      program.LeaveToTool("its program has been compiled before");
    }
    if (function_ == kNvvmCompileProgram) return Compile(program);
    const int status = Forward();
    if (function_ == kNvvmVerifyProgram) {
      program.result.log.clear();
    } else if (status == kDone) {
      const char* name = Pointer<const char>(3);
      const bool is_lazy = function_ == kNvvmLazyAddModuleToProgram;
      std::string_view bytes(Pointer<const char>(1), arguments_[2]);
      if (is_lazy && known_module == std::pair(&library_, Hash(bytes))) bytes = "";
      program.call.inputs.push_back({is_lazy ? Format::kLibrary : Format::kIr,
                                     name != nullptr ? name : "<unnamed>", std::string(bytes)});
      if (arguments_[2] == 0) program.LeaveToTool("it has an empty module");
    }
    return status;
  }

  int Compile(NvvmProgram& program) const {
    program.has_been_compiled = true;
    program.result = {};
    std::optional<Strings> flags = Texts(1);
    if (!flags || program.call.inputs.empty()) return Forward();
    program.call.arguments = std::move(*flags);
    if (const std::optional<int> status = OfferOrForward(program)) return *status;
    if (const auto digest = Digest::FromHex(program.result.known_module))
      known_module = {&library_, *digest};
    program.result.log += '\0';
    if (program.IsAnsweredByKiln()) return kDone;
    return program.result.error.code == ErrorCode::kInvalidArgument ? kBadOption : kFailed;
  }
};

}  // namespace

int AnswerNvvm(const kiln_call& call) { return NvvmCall(call).Answer(); }

}  // namespace kiln::exec
