// A function or variable of a module, as a linker sees it.
#pragma once

#include <cstdint>
#include <string>

namespace kiln {

struct Symbol {
  enum class Linkage : uint8_t { kLocal, kWeak, kVisible, kUndefined };

  std::string name;
  Linkage linkage = Linkage::kLocal;
  bool is_function = false;
};

}  // namespace kiln
