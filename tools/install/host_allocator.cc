// The linker takes this for the system's libstdc++.so.6, and so leaves these operators for the
// process to define. It is never shipped or run. host_allocator.bzl says why.
#include <new>

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
void* operator new(std::size_t) { __builtin_trap(); }
void* operator new[](std::size_t) { __builtin_trap(); }
void* operator new(std::size_t, std::align_val_t) { __builtin_trap(); }
void* operator new(std::size_t, const std::nothrow_t&) noexcept { __builtin_trap(); }
void* operator new[](std::size_t, const std::nothrow_t&) noexcept { __builtin_trap(); }
void operator delete(void*) noexcept {}
void operator delete[](void*) noexcept {}
void operator delete(void*, std::size_t) noexcept {}
void operator delete[](void*, std::size_t) noexcept {}
void operator delete(void*, std::align_val_t) noexcept {}
void operator delete(void*, std::size_t, std::align_val_t) noexcept {}
void operator delete(void*, const std::nothrow_t&) noexcept {}
#pragma GCC visibility pop
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
