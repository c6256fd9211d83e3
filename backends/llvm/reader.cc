#include "kiln/backends/llvm/reader.h"

#include <llvm/AsmParser/AsmParserContext.h>
#include <llvm/AsmParser/LLParser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/AutoUpgrade.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

#include "kiln/backends/llvm/globals.h"
#include "kiln/backends/llvm/intrinsics.h"
#include "kiln/backends/llvm/ir_text.h"
#include "kiln/backends/llvm/printed.h"

namespace kiln::ir {
namespace {

using ModulePointer = std::unique_ptr<llvm::Module>;

// Gives a module NVPTX's layout as it is read, and remembers what could not be completed.
struct Header {
  std::optional<std::string> operator()(llvm::StringRef triple, llvm::StringRef layout) {
    if (!triple.empty() && !triple.starts_with("nvptx64")) {
      fault = Fmt("it is for the target {}, not {}", triple.str(), kTriple);
    } else if (layout.contains("p:32") || layout.starts_with("E")) {
      fault = Fmt("its data layout {} is not 64-bit little-endian", layout.str());
    }
    return llvm::Triple(kTriple).computeDataLayout(layout.contains("p3:32") ? "shortptr" : "");
  }
  std::string fault;
};

// LLVM's reader takes each annotated value for a function, so it must not see those of an alias.
constexpr const char* kHiddenAnnotations = "kiln.nvvm.annotations";

std::string ForLlvm22(std::string_view bytes) {
  const std::string text = HideOldAtomicIntrinsics(
      WithTargetLinesFirst(WithoutNewerAttributes(WithTypesInAttributes(RespellFloats(bytes)))));
  return Contains(text, "alias ") ? WithNamesPrefixed(text, "!nvvm.annotations", "kiln.") : text;
}

void ApplyHiddenAnnotations(llvm::Module& module) {
  llvm::NamedMDNode* hidden = module.getNamedMetadata(kHiddenAnnotations);
  if (hidden == nullptr) return;
  for (llvm::MDNode* node : hidden->operands()) {
    auto* alias = node->getNumOperands() > 0
                      ? llvm::mdconst::dyn_extract_or_null<llvm::GlobalAlias>(node->getOperand(0))
                      : nullptr;
    std::vector<llvm::Metadata*> operands(node->op_begin(), node->op_end());
    if (alias != nullptr && alias->getAliaseeObject() == nullptr) continue;
    if (alias != nullptr) operands[0] = llvm::ValueAsMetadata::get(alias->getAliaseeObject());
    module.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(module.getContext(), operands));
  }
  hidden->eraseFromParent();
  llvm::UpgradeNVVMAnnotations(module);
}

Result<ModulePointer> ParseText(std::string_view text, const std::string& name, Context& context,
                                Header& header, llvm::AsmParserContext* places = nullptr) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, name), {});
  auto module = std::make_unique<llvm::Module>(name, context.get());
  llvm::SMDiagnostic fault;
  llvm::LLParser parser(text, sources, fault, module.get(), nullptr, context.get(), nullptr,
                        places);
  // Upgrading debug information runs the verifier, which ends the process on a broken module.
  if (!parser.Run(/*UpgradeDebugInfo=*/false, std::ref(header))) return module;
  std::string message;
  llvm::raw_string_ostream stream(message);
  fault.print(nullptr, stream, /*ShowColors=*/false);
  return Error{ErrorCode::kCompileFailed, message};
}

Result<ModulePointer> ParseBitcode(std::string_view bytes, const std::string& name,
                                   Context& context, Header& header) {
  auto module = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bytes, name), context.get(),
                                       llvm::ParserCallbacks(std::ref(header)));
  if (module) return std::move(*module);
  return Fail(ErrorCode::kCompileFailed, "{}: error: unreadable bitcode: {}", name,
              llvm::toString(module.takeError()));
}

// The line of the instruction that the verifier quotes first, or else of its function; 0 for none.
unsigned LineOfFault(std::string_view text, const std::string& name, const std::string& report) {
  Context context;
  Header header;
  llvm::AsmParserContext places;
  const Result<ModulePointer> module = ParseText(text, name, context, header, &places);
  if (!module) return 0;
  for (const llvm::Function& function : **module) {
    if (function.isDeclaration() || !llvm::verifyFunction(function)) continue;
    auto place = places.getFunctionLocation(&function);
    size_t first = std::string::npos;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const std::string printed = Printed(instruction) + "\n";
      const auto here = places.getInstructionLocation(&instruction);
      if (here && report.find(printed) < first) {
        first = report.find(printed);
        place = here;
      }
    }
    return place ? place->Start.Line + 1 : 0;
  }
  return 0;
}

Status Verify(llvm::Module& module, std::string_view text, const std::string& name) {
  std::string report;
  llvm::raw_string_ostream stream(report);
  bool broken_debug_info = false;
  if (llvm::verifyModule(module, &stream, &broken_debug_info)) {
    const unsigned line = text.empty() ? 0 : LineOfFault(text, name, report);
    return Fail(ErrorCode::kCompileFailed, "{}{}: error: invalid IR: {}", name,
                line > 0 ? Fmt(":{}", line) : "", report);
  }
  if (broken_debug_info && llvm::StripDebugInfo(module)) {
    module.getContext().diagnose(llvm::DiagnosticInfoIgnoringInvalidDebugMetadata(module));
  }
  return {};
}

}  // namespace

Context::Context() {
  context_.setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo* info, void* data) {
        if (info->getSeverity() == llvm::DS_Remark) return;
        auto& self = *static_cast<Context*>(data);
        self.failed_ = self.failed_ || info->getSeverity() == llvm::DS_Error;
        llvm::raw_string_ostream stream(self.log_);
        llvm::DiagnosticPrinterRawOStream printer(stream);
        stream << llvm::LLVMContext::getDiagnosticMessagePrefix(info->getSeverity()) << ": ";
        info->print(printer);
        stream << "\n";
      },
      this);
}

Status Context::Flush(const Step& step) {
  if (failed_) return Error{ErrorCode::kCompileFailed, log_};
  step.Log(std::exchange(log_, ""));
  return {};
}

bool IsBitcode(std::string_view bytes) {
  const llvm::StringRef all = bytes;
  return bytes.size() >= 4 && llvm::isBitcode(all.bytes_begin(), all.bytes_end());
}

Result<ModulePointer> Read(std::string_view bytes, const std::string& name, Context& context) {
  Header header;
  const bool is_text = !IsBitcode(bytes);
  const std::string text = is_text ? ForLlvm22(bytes) : "";
  KILN_TRY(ModulePointer module, is_text ? ParseText(text, name, context, header)
                                         : ParseBitcode(bytes, name, context, header));
  if (!header.fault.empty()) {
    return Fail(ErrorCode::kCompileFailed, "{}: error: {}", name, header.fault);
  }
  module->setTargetTriple(llvm::Triple(kTriple));
  ApplyHiddenAnnotations(*module);
  TranslateIntrinsics(*module);
  KILN_TRY(Verify(*module, text, name));
  KILN_TRY(RefuseStartupCode(*module));
  KILN_TRY(RefuseVectorsOfBits(*module));
  return module;
}

Result<ModulePointer> OpenLibdevice(const std::string& bytes, Context& context) {
  auto module =
      llvm::getLazyBitcodeModule(llvm::MemoryBufferRef(bytes, "libdevice"), context.get());
  if (module) return std::move(*module);
  return Fail(ErrorCode::kCompileFailed, "cannot read the toolkit's libdevice: {}",
              llvm::toString(module.takeError()));
}

}  // namespace kiln::ir
