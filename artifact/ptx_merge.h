// Joins whole modules of PTX into one, so that ptxas compiles each as the program that it is.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/symbol.h"
#include "kiln/support/text.h"

namespace kiln {

// Nothing if the module has a statement that this reader does not know.
std::optional<std::vector<Symbol>> SymbolsOfPtx(std::string_view text);

// No module may use what another defines. Names that collide are changed in the later module.
// A variable or kernel that is `common` to several is instead kept from the first alone, as by a
// linker. Nothing if a later module uses its copy of that, if two have any other kernel of the same
// name, or if one is debug code or cannot be read.
std::optional<std::string> MergePtx(const Strings& modules,
                                    const std::set<std::string>& common = {});

}  // namespace kiln
