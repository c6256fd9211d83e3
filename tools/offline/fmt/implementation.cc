// conda-forge's libfmt is shared and needs a recent C++ runtime, so this compiles it from the
// headers. They declare these templates extern.
#include <fmt/format-inl.h>

template fmt::detail::thousands_sep_result<char> fmt::detail::thousands_sep_impl(fmt::locale_ref);
template char fmt::detail::decimal_point_impl(fmt::locale_ref);
