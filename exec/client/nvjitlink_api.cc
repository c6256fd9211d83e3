// Answers a program's calls of nvJitLink's C API. Each link object is the library's own.
//
// nvJitLink assembles PTX as soon as that is added, and reports its errors then. So a first input
// of PTX that needs no other is offered at once as a whole link, which it mostly is. The library
// gets it only if the program goes on to do anything else.
#include "kiln/support/file.h"
#include "library_call.h"

namespace kiln::exec {
namespace {

// The values of nvJitLinkInputType.
enum InputType : uint8_t {
  kCubinInput = 1,
  kPtxInput,
  kLtoIrInput,
  kFatbinInput,
  kObjectInput,
  kArchiveInput,
  kAnyInput = 10
};

struct Link : OfferedCall {
  bool holds_back_ptx = false;  // The library has not been given its one input.
};
using Links = Objects<Link>;

// By its first bytes, as the backend will tell it. Zero for anything else.
int TypeByContent(std::string_view bytes) {
  constexpr size_t kElfMachine = 18;
  constexpr char kCudaMachine = '\xBE';
  if (bytes.starts_with("\177ELF") && bytes.size() > kElfMachine) {
    return bytes[kElfMachine] == kCudaMachine ? kCubinInput : kObjectInput;
  }
  if (bytes.starts_with("\355CN\177")) return kLtoIrInput;
  if (bytes.starts_with("\x50\xED\x55\xBA")) return kFatbinInput;
  if (bytes.starts_with("!<arch>\n")) return kArchiveInput;
  return Contains(bytes.substr(0, bytes.find('\0')), ".version") ? kPtxInput : 0;
}

Format FormatOfType(int type) {
  if (type == kCubinInput) return Format::kObject;
  if (type == kPtxInput) return Format::kPtx;
  return type == kLtoIrInput ? Format::kLtoIr : Format::kLibrary;
}

bool IsWholeProgram(std::string_view ptx) {
  const auto needs_other = [](std::string_view line) {
    return line.starts_with(".extern") && !Contains(line, ".shared") &&
           !Contains(line, " vprintf") && !Contains(line, " __assertfail");
  };
  return Contains(ptx, ".entry") && std::ranges::none_of(Lines(ptx), needs_other);
}

class LinkCall : public LibraryCall {
 public:
  using LibraryCall::LibraryCall;

  int Answer() const {
    if (function_ == kLinkCreate) return Create();
    if (function_ == kLinkDestroy) {
      if (const auto* handle = Pointer<const uintptr_t>(0)) Links::Get().Remove(*handle);
      return Forward();
    }
    Link* link = Links::Get().Find(arguments_[0]);
    if (link == nullptr) return Forward();
    if (function_ == kLinkAddData || function_ == kLinkAddFile) return Add(*link);
    return function_ == kLinkComplete ? Complete(*link) : Get(*link);
  }

 private:
  // The values of nvJitLinkResult. The library itself gives the second for a link that fails.
  enum : uint8_t { kDone = 0, kFailed = 6 };

  int Create() const {
    const int status = Forward();
    std::optional<Strings> flags = status == kDone ? Texts(1) : std::nullopt;
    if (!flags) return status;
    Links::Get().Add(*Pointer<uintptr_t>(0), {{{.tool = Tool::kNvjitlink,
                                                .path = library_.path,
                                                .arguments = std::move(*flags),
                                                .reports_end = true}}});
    return status;
  }

  // Brings the library's object to where the program believes it to be.
  void CatchUp(Link& link) const {
    if (std::exchange(link.holds_back_ptx, false)) {
      const Source& ptx = link.call.inputs[0];
      library_.real[kLinkAddData](
          arguments_[0], kPtxInput, reinterpret_cast<uintptr_t>(ptx.bytes.c_str()),
          ptx.bytes.size() + 1, reinterpret_cast<uintptr_t>(ptx.name.c_str()), 0, 0, 0);
    }
    const bool owes_link = link.has_been_compiled && link.IsAnsweredByKiln() && !link.has_overrides;
    if (owes_link && !std::exchange(link.has_caught_up, true)) {
      library_.real[kLinkComplete](arguments_[0], 0, 0, 0, 0, 0, 0, 0);
    }
  }

  // Nothing if Kiln could not give the library the same.
  std::optional<Source> Input() const {
    const char* data = Pointer<const char>(2);
    const char* name = function_ == kLinkAddFile ? data : Pointer<const char>(4);
    if (data == nullptr) return std::nullopt;
    Result<std::string> bytes = function_ == kLinkAddData ? std::string(data, arguments_[3])
                                : IsFile(data)            ? ReadFile(data)
                                                          : Result<std::string>(Error());
    const int type = bytes ? TypeByContent(*bytes) : 0;
    if (type == 0 || (Integer(1) != type && Integer(1) != kAnyInput)) return std::nullopt;
    // The library reads PTX up to a NUL, whatever the size says.
    if (type == kPtxInput)
      *bytes = function_ == kLinkAddData ? data : bytes->substr(0, bytes->find('\0'));
    return Source{FormatOfType(type), name != nullptr ? name : "", std::move(*bytes)};
  }

  int Add(Link& link) const {
    CatchUp(link);
    if (link.has_been_compiled) link.LeaveToTool("it has been completed before");
    link.result = {};
    std::optional<Source> input = Input();
    const bool may_be_all = input && input->format == Format::kPtx && link.call.inputs.empty() &&
                            link.call.action == ToolCall::Action::kCompile &&
                            IsWholeProgram(input->bytes) && !Contains(link.call.arguments, "-lto");
    if (input) link.call.inputs.push_back(std::move(*input));
    if (may_be_all) {
      link.result = Offer(link.call);
      link.has_overrides = !link.result.overrides.empty();
      link.holds_back_ptx = link.IsAnsweredByKiln();
      if (link.holds_back_ptx) return kDone;
      link.result = {};
    }
    const int status = Forward();
    if (status != kDone) link.LeaveToTool("one of its inputs has been refused");
    if (!input) link.LeaveToTool("Kiln does not know the kind of one of its inputs");
    return status;
  }

  int Complete(Link& link) const {
    if (link.has_been_compiled) {
      CatchUp(link);
      link.LeaveToTool("it has been completed before");
    }
    link.has_been_compiled = true;
    if (link.holds_back_ptx) return kDone;
    if (link.call.inputs.empty() && link.call.action == ToolCall::Action::kCompile)
      return Forward();
    if (const std::optional<int> status = OfferOrForward(link)) return *status;
    return link.IsAnsweredByKiln() ? kDone : kFailed;
  }

  int Get(Link& link) const {
    const bool is_info = function_ == kLinkGetInfoLogSize || function_ == kLinkGetInfoLog;
    const bool is_errors = function_ == kLinkGetErrorLogSize || function_ == kLinkGetErrorLog;
    if (link.result.ending == ToolResult::Ending::kFailed && is_errors)
      return GiveLog(link.result.log);
    if (link.has_been_compiled && link.IsAnsweredByKiln() && arguments_[1] != 0) {
      if (is_info || is_errors) return GiveLog(is_info ? link.result.log : "");
      const bool is_cubin =
          function_ == kLinkGetLinkedCubinSize || function_ == kLinkGetLinkedCubin;
      const bool is_ptx = function_ == kLinkGetLinkedPtxSize || function_ == kLinkGetLinkedPtx;
      if (const std::string* bytes =
              is_cubin || is_ptx ? link.Buffer(is_cubin ? "Cubin" : "Ptx") : nullptr) {
        return Give(bytes, is_cubin ? kLinkGetLinkedCubinSize : kLinkGetLinkedPtxSize);
      }
    }
    if (!link.has_overrides) {
      CatchUp(link);
      if (!link.has_been_compiled) link.result = {};
    }
    return Forward();
  }

  // The size of an empty log is 0, and that of any other counts its NUL.
  int GiveLog(const std::string& log) const {
    const bool is_size = function_ == kLinkGetInfoLogSize || function_ == kLinkGetErrorLogSize;
    const std::string bytes = is_size && log.empty() ? "" : log + '\0';
    return Give(&bytes, is_size ? function_ : -1);
  }
};

}  // namespace

int AnswerNvjitlink(const kiln_call& call) { return LinkCall(call).Answer(); }

}  // namespace kiln::exec
