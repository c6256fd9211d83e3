// Applies a policy to a program's own nvcc command line, and leaves the rest of it as it is.
#pragma once

#include "kiln/config/extra_options.h"
#include "kiln/config/policy.h"

namespace kiln {

struct AmendedFlags {
  Strings arguments;
  Strings options;  // Those of the user's that the arguments put into effect.
};

// Each option that the user has set replaces the program's flag for it, or adds to a list. A
// register cap only removes the program's, since nvcc has no flag that holds it. `read` gets
// response files.
AmendedFlags AmendNvccFlags(const Strings& arguments, const Policy& policy, const FileReader& read);

// nvcc splits a value at commas, and then hands it to a shell.
bool IsSafeForNvcc(std::string_view value);

}  // namespace kiln
