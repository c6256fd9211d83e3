// Names the kernels of a module, and finds the rules that are for each.
#pragma once

#include <optional>
#include <vector>

#include "kiln/codegen/log/request_log.h"
#include "kiln/codegen/request/call_policy.h"
#include "kiln/codegen/request/request.h"

namespace kiln {

// What the digests of a request's kernels derive from, besides their names. It holds no path, and
// nothing that a user's options change.
Digest IdentityOf(std::span<const Source> sources, const Goal& goal, const CallPolicy& policy);

// `expression` is the name expression that the source gave for it, if any.
NamedKernel NameKernel(const std::string& symbol, const Digest& identity, const CallPolicy& policy,
                       const std::string& expression = "");

// Those of a cubin, PTX, fatbin or object. Nothing if the image does not show them, as LTO IR does
// not.
std::optional<std::vector<NamedKernel>> KernelsOf(std::string_view image,
                                                  std::span<const LoweredName> names,
                                                  const Digest& identity, const CallPolicy& policy);

// The functions that the image leaves for a link to supply, other than NVIDIA's own.
Strings ForeignFunctionsOf(std::string_view image);

// In the policy's order.
std::vector<Setting> RulesFor(const NamedKernel& kernel, const CallPolicy& policy);

}  // namespace kiln
