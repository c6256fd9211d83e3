// The plugin's two backends.
#pragma once

#include <string>

#include "kiln/backends/common/step.h"

namespace kiln::ir {

// Holds the toolkit's libdevice, which is empty if there is none.
class WithLibdevice {
 public:
  StepStatus Open(const Step& step);

 protected:
  std::string libdevice_;
};

// IR to PTX with LLVM's own NVPTX target.
class Nvptx : public WithLibdevice {
 public:
  StepStatus Run(const Step& step) const;
};

// IR to the modules that libNVVM takes.
class Preparer : public WithLibdevice {
 public:
  StepStatus Run(const Step& step) const;
};

}  // namespace kiln::ir
