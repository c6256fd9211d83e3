// The commands. Each prints its own results, and returns the exit status or an error to print.
#pragma once

#include <vector>

#include "kiln/cli/arguments.h"
#include "kiln/codegen/compiler.h"

namespace kiln::cli {

Result<int> Compile(const Arguments& arguments);
Result<int> Link(const Arguments& arguments);
Result<int> MakeBundle(const Arguments& arguments);
Result<int> Explain(const Arguments& arguments);
Result<int> Inspect(const Arguments& arguments);
Result<int> Run(const Arguments& arguments);
Result<int> Backends(const Arguments& arguments);
Result<int> ListOptions(const Arguments& arguments);
Result<int> Doctor(const Arguments& arguments);
Result<int> ManageCache(const Arguments& arguments);
Result<int> Exec(const Arguments& arguments);
Result<int> Bisect(const Arguments& arguments);
Result<int> Warm(const Arguments& arguments);
Result<int> ReportOnLog(const Arguments& arguments);

// Those of --set.
Result<Options> ParseSettings(const Arguments& arguments);

// What the flags come to.
struct Context {
  static Result<Context> Create(const Arguments& arguments);
  Result<Source> Read(const std::string& path, const Strings& name_expressions) const;

  Compiler compiler;
  Target target;
  CompileOptions call;
};

}  // namespace kiln::cli
