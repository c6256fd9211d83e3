// Edits of IR as text, for what LLVM 22 cannot read or cannot write. Each keeps the line numbers.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kiln::ir {

bool UsesOpaquePointers(std::string_view text);

// Respells the float literals of newer LLVMs (f0x3F3504F3, -inf, +nan(0x1), decimals that need
// rounding) as the exact hexadecimal ones of LLVM 22.
std::string RespellFloats(std::string_view text);

// Older LLVMs took the triple, the layout and the source's name anywhere in the text.
std::string WithTargetLinesFirst(std::string_view text);

// Newer LLVMs give the handling of subnormals as `denormal_fpenv`. The policy decides that anyway.
std::string WithoutNewerAttributes(std::string_view text);

// LLVM 7 takes the type of a byval or sret parameter from its pointer, and reads no other.
// LLVM 22 needs it spelled out.
std::string WithTypesInAttributes(std::string_view text);
std::string WithoutTypesInAttributes(std::string_view text);

// Puts `prefix` before each name that has this `start`, such as "@llvm.nvvm.", after its sigil.
std::string WithNamesPrefixed(std::string_view text, std::string_view start,
                              std::string_view prefix);

// Sets the triple, the layout and NVVM IR version 2.0, in place of any that are there.
std::string WithNvvmHeader(std::string_view text, std::string_view layout);

inline constexpr const char* kTriple = "nvptx64-nvidia-cuda";

}  // namespace kiln::ir
