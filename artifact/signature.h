// The types of a kernel's parameters, from a list in C++'s or NumPy's words.
#pragma once

#include <string>
#include <string_view>

#include "kiln/artifact/artifact.h"

namespace kiln {

// Sets the types from the caller's list, such as "const float*, int, half". Fails on a type that
// Kiln does not know, and where the count or a size is not the kernel's.
Status ApplySignature(std::string_view signature, KernelInfo& kernel);

// Adds what the list tells beyond the types that the kernel has. An item that is not understood or
// has another size is passed over, and so is a list of another length.
void LearnTypes(std::string_view list, KernelInfo& kernel);

// The same from the kernel's mangled name, if it has one.
void LearnTypesFromName(KernelInfo& kernel);

// "pointer, float, integer", which the functions above read.
std::string TypeList(const KernelInfo& kernel);

}  // namespace kiln
