#include "kiln/runtime/module.h"

#include "kiln/runtime/loaded.h"
#include "kiln/support/text.h"

namespace kiln {

Result<Module> Module::Load(const Artifact& artifact) {
  KILN_TRY(Bundle bundle, Bundle::Create({artifact}));
  return Load(std::move(bundle));
}

Result<Module> Module::Load(Bundle bundle) {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  auto loaded = std::make_shared<LoadedModule>(*driver, std::move(bundle));
  KILN_TRY(loaded->Current());
  return Module(std::move(loaded));
}

Result<Kernel> Module::GetKernel(std::string_view name) const {
  auto kernel = std::make_shared<LoadedKernel>(loaded_, std::string(name));
  KILN_TRY(kernel->Bind(nullptr));
  return Kernel(std::move(kernel));
}

Result<Memory> Module::GetGlobal(std::string_view name) const {
  KILN_TRY(const LoadedModule::Image* image, loaded_->Current());
  const cu::Driver& driver = loaded_->driver();
  const std::string symbol(image->artifact.Symbol(name));
  void* data = nullptr;
  size_t size = 0;
  const cu::Code code = driver.LibraryGetGlobal(&data, &size, image->library, symbol.c_str());
  if (code == cu::kNotFound)
    return Fail(ErrorCode::kNotFound, "the module has no variable {}", name);
  KILN_TRY(driver.Check(code, "find the variable " + symbol));
  return Memory({loaded_, data}, size);
}

}  // namespace kiln
