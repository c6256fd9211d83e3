// Text or bitcode to a verified module.
#pragma once

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <memory>
#include <string>

#include "kiln/backends/common/step.h"

namespace kiln::ir {

// Collects LLVM's diagnostics, which it would otherwise print before ending the process.
class Context {
 public:
  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  llvm::LLVMContext& get() { return context_; }
  // Fails if any diagnostic was an error. Else passes the others on to the step's log.
  Status Flush(const Step& step);

 private:
  llvm::LLVMContext context_;
  std::string log_;
  bool failed_ = false;
};

bool IsBitcode(std::string_view bytes);

// `bytes` must be followed by a NUL. The module gets NVPTX's triple and layout. An error names the
// line, where the input is text.
Result<std::unique_ptr<llvm::Module>> Read(std::string_view bytes, const std::string& name,
                                           Context& context);

// Line information that the IR has stays, unless the option lineinfo is set to false.
inline bool KeepsLines(const Step& step) {
  return step.Use(option::kLineinfo) || step.Get(option::kDebug) || !step.IsSet(option::kLineinfo);
}

// Whether pointers to shared memory have 32 bits, as Triton's do.
inline bool HasShortPointers(const llvm::DataLayout& layout) {
  return layout.getPointerSizeInBits(3) == 32;
}

// The toolkit's libdevice, of which only what is linked gets read. `bytes` must outlive it.
Result<std::unique_ptr<llvm::Module>> OpenLibdevice(const std::string& bytes, Context& context);

}  // namespace kiln::ir
