// What the backends that link have in common.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "kiln/backends/common/step.h"

namespace kiln {

// The set of formats that a link for the step's arch gets from its inputs. A device library counts
// as what a linker takes out of it. Fails, with the library's name, where a linker would silently
// pass over its device code or find none for the arch.
StepResult<uint32_t> FormatsToLink(const Step& step);
// The same for one of them.
StepResult<uint32_t> FormatsOf(const Step& step, const kiln_file& file);

// `link` gives the log of a link of these files. This calls it with the step's inputs, and again
// with the toolkit's device runtime if they call that. It is large, so no other link gets it.
using LinkFiles = std::function<StepResult<std::string>(std::span<const kiln_file* const>)>;
StepStatus LinkWithDeviceRuntimeIfCalled(const Step& step, const LinkFiles& link);

}  // namespace kiln
