// Runs a function in forked copies of a worker. Never call this in a host.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kiln/support/text.h"

namespace kiln::nvrtc {

// `work(0)` to `work(count - 1)`, each in a child of its own, at most `at_once` at a time. Nothing
// if one of them gives nothing or dies.
std::optional<Strings> ForkMap(size_t count, size_t at_once,
                               const std::function<std::optional<std::string>(size_t)>& work);

}  // namespace kiln::nvrtc
