// kiln inspect, backends, options and cache.
#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/support/file.h"

namespace kiln::cli {
namespace {

std::string ToString(const Dim3& size) { return Fmt("{}x{}x{}", size.x, size.y, size.z); }

std::string Describe(const Artifact& image) {
  std::string text =
      Fmt("{} for {}, {}\n", FormatName(image.format()),
          image.arch().empty() ? "a link" : image.arch(), ByteCount(image.image().size()));
  for (const KernelInfo& kernel : image.kernels()) {
    Strings facts, params;
    if (image.format() != Format::kPtx) {
      facts = {Fmt("{} registers", kernel.registers), Fmt("{} bytes shared", kernel.shared_bytes),
               Fmt("{} bytes local", kernel.local_bytes)};
    }
    facts.push_back(kernel.launch_bounds ? "launch bounds " + ToString(*kernel.launch_bounds)
                                         : "no launch bounds");
    if (kernel.cluster) facts.push_back("cluster " + ToString(*kernel.cluster));
    if (kernel.grid_counts_clusters) facts.emplace_back("a grid of clusters");
    for (const Parameter& param : kernel.params)
      params.push_back(Fmt("{} at {}", param.size, param.offset));
    text += Fmt("  {}\n    {}\n    parameter bytes: {}\n", kernel.name, Join(facts, ", "),
                params.empty() ? "none" : Join(params, ", "));
  }
  for (const auto& [expression, symbol] : image.contents().names) {
    text += Fmt("  {} is {}\n", expression, symbol);
  }
  const Strings policy = Split(image.contents().policy, "\n");
  return policy.empty() ? text : text + Fmt("  policy: {}\n", Join(policy, ", "));
}

Strings FormatNames(const std::vector<Format>& formats) {
  Strings names;
  for (const Format format : formats) names.emplace_back(FormatName(format));
  return names;
}

std::string Notes(const OptionInfo& option, std::string_view quote) {
  std::string notes = option.help;
  for (const std::string& alias : option.aliases) notes += Fmt(" Also {0}{1}{0}.", quote, alias);
  if (!option.in_targets) notes += " Not in targets.";
  return notes;
}

}  // namespace

Result<int> Inspect(const Arguments& arguments) {
  KILN_TRY(const std::string bytes, ReadFile(arguments.files[0]));
  const auto read = [&]() -> Result<std::vector<Artifact>> {
    // A bundle cannot hold every kind of image.
    const Format format = Source::Detect(bytes, "").format;
    if (format != Format::kCuda && format != Format::kLibrary) {
      KILN_TRY(const Artifact image, Artifact::Parse(bytes));
      return std::vector{image};
    }
    KILN_TRY(const Bundle bundle, Bundle::Parse(bytes));
    return bundle.images();
  };
  const Result<std::vector<Artifact>> images = read();
  if (!images)
    return Fail(ErrorCode::kCorrupt, "{}: {}", arguments.files[0], images.error().message);
  if (arguments.json) {
    Print(InspectJson(*images));
  } else {
    for (const Artifact& image : *images) Print(Describe(image));
  }
  return 0;
}

Result<int> Backends(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  KILN_TRY(const std::vector<BackendInfo> backends, context.compiler.ListBackends());
  for (const BackendInfo& backend : backends) {
    const Strings reads = FormatNames(backend.reads);
    const Strings writes = FormatNames(backend.writes);
    Print(arguments.json ? BackendJson(backend, reads, writes)
                         : Fmt("{:<11}{}\n{:11}{} -> {}\n{:11}{}{}{}\n", backend.name,
                               backend.description, "", Join(reads, ", "), Join(writes, ", "), "",
                               backend.available ? "available" : "unavailable",
                               backend.status.empty() ? "" : ": ", backend.status));
  }
  return 0;
}

Result<int> ListOptions(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  if (arguments.markdown) Print("| Option | Type | Default | Meaning |\n|---|---|---|---|\n");
  for (const OptionInfo& option : context.compiler.ListOptions()) {
    if (arguments.json) {
      Print(OptionJson(option));
    } else if (arguments.markdown) {
      Print(Fmt("| `{}` | {} | {} | {} |\n", option.name, option.type, option.default_value,
                ReplaceAll(Notes(option, "`"), "__", "\\_\\_")));
    } else {
      Print(Fmt("{} ({}{}{})\n    {}\n", option.name, option.type,
                option.default_value.empty() ? "" : "; default ", option.default_value,
                Notes(option, "")));
    }
  }
  return 0;
}

Result<int> ManageCache(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  if (!arguments.max_size.empty() && arguments.action != "prune") {
    return Invalid("--max-size is for `kiln cache prune`");
  }
  if (arguments.action == "push") {
    KILN_TRY(const uint64_t count, context.compiler.PushCache());
    PrintDiagnostic(Fmt("pushed {} entries\n", count));
  } else if (arguments.action != "stats") {
    KILN_TRY(context.compiler.PruneCache(arguments.action == "clear" ? "0" : arguments.max_size));
  }
  const CacheInfo cache = context.compiler.InspectCache();
  if (cache.folder.empty()) return Invalid("there is no cache: set HOME or cache_dir");
  Print(arguments.json ? CacheJson(cache)
                       : Fmt("{}\n{} entries, {}; precompiled preambles, {}; cap {}\n",
                             cache.folder, cache.entries, ByteCount(cache.entry_bytes),
                             ByteCount(cache.preamble_bytes), ByteCount(cache.capacity)));
  return 0;
}

}  // namespace kiln::cli
