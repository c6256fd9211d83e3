// A host that brings its own operator new, its own hiredis and its own C++ runtime.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <stdexcept>

#include "kiln/codegen/compiler.h"

namespace {

// Each block follows a mark, so memory that crosses between two allocators ends the process.
constexpr size_t kMarkSize = 16;
constexpr const char* kMark = "the host's own!";

}  // namespace

void* operator new(size_t size) {
  auto* block = static_cast<char*>(std::malloc(size + kMarkSize));
  std::memcpy(block, kMark, kMarkSize);
  return block + kMarkSize;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  char* block = static_cast<char*>(memory) - kMarkSize;
  if (std::memcmp(block, kMark, kMarkSize) != 0) std::abort();
  std::free(block);
}

void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

extern "C" void redisConnectWithTimeout() { std::abort(); }

int main() {
  const auto compiler = kiln::Compiler::Create({.options = {{"arch", "sm_90"}}});
  const std::vector sources = {
      kiln::Source::Cuda("__global__ void a_kernel_with_a_long_name() {}")};
  if (compiler->CompileAsync(sources[0]).get()) std::cout << "compiled\n";

  // Nothing listens on this port of the loopback interface.
  const auto remote = kiln::Compiler::Create({.options = {{"cache_url", "redis://127.0.0.1:1"}}});
  const std::string message = remote->CheckRemoteCache().error().message;
  if (message.find("cannot connect") != std::string::npos) std::cout << "cannot connect\n";

  try {
    compiler->CompileMany(sources, {}, {}, [](size_t, const auto&) { throw std::range_error(""); });
  } catch (const std::range_error&) {
    std::cout << "caught\n";
  }
}
