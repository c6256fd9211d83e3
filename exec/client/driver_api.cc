// Reports PTX that a program hands to the driver's own compiler, which no option of Kiln's reaches.
#include <algorithm>
#include <array>

#include "kiln/support/file.h"
#include "library_call.h"

namespace kiln::exec {
namespace {

// For the log.
std::string FirstKernelOf(std::string_view ptx) {
  const Strings words =
      Split(ptx.substr(std::min(ptx.find(".entry"), ptx.size()), 200), " \t\r\n(");
  return words.size() > 1 ? words[1] : "PTX";
}

// XLA steers its CUDA graphs with kernels of its own, and cuDNN probes the device with one. They
// hold no arithmetic that an option could change, and reporting them would make `strict` refuse
// every JAX program.
bool IsHousekeeping(std::string_view ptx, std::string_view kernel) {
  const bool is_known =
      IsOneOf(kernel, "noop set_while_condition set_case_condition nopCudnnHardwareDetection");
  return is_known && ptx.find(".entry") == ptx.rfind(".entry") &&
         std::ranges::none_of(std::array{"f16", "f32", "f64"},
                              [&](const char* type) { return Contains(ptx, type); });
}

class DriverCall : public LibraryCall {
 public:
  using LibraryCall::LibraryCall;

  int Answer() const {
    constexpr int kInvalidPtx = 218;
    std::string ptx = Ptx();
    if (!Contains(ptx, ".entry") && !Contains(ptx, ".func")) return Forward();
    const std::string name = FirstKernelOf(ptx);
    if (IsHousekeeping(ptx, name)) return Forward();
    const ToolResult result =
        Offer({.action = ToolCall::Action::kReportBypass,
               .source = {Format::kPtx, name, std::move(ptx)},
               .bypass_reason = "the program hands PTX to the driver's own compiler"});
    return PrintError(result) ? kInvalidPtx : Forward();
  }

 private:
  // The text up to the first NUL, which for any binary is a few bytes.
  std::string Ptx() const {
    const bool is_link = function_ == kDriverLinkAddData || function_ == kDriverLinkAddFile;
    const char* given = Pointer<const char>(is_link ? 2 : 1);
    if (given == nullptr) return "";
    if (function_ == kDriverLinkAddData)
      return {given, std::find(given, given + arguments_[3], '\0')};
    if (!is_link && function_ != kDriverModuleLoad && function_ != kDriverLibraryLoadFromFile)
      return given;
    if (!IsFile(given) || HoldsCompiledCodeOrScript(given)) return "";
    const Result<std::string> bytes = ReadFile(given);
    return bytes ? bytes->substr(0, bytes->find('\0')) : "";
  }
};

}  // namespace

int AnswerDriver(const kiln_call& call) { return DriverCall(call).Answer(); }

}  // namespace kiln::exec
