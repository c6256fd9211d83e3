// kiln inspect, backends, options and cache.
#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/cli/json.h"
#include "kiln/codegen/engine.h"
#include "kiln/config/values.h"

namespace kiln::cli {
namespace {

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

Strings FormatNames(uint32_t formats) {
  Strings names;
  for (uint32_t bit = 1; bit <= KILN_FORMAT_PREPARED_IR; bit *= 2) {
    if ((formats & bit) != 0) names.emplace_back(FormatName(static_cast<Format>(bit)));
  }
  return names;
}

std::string Notes(const OptionSpec& spec, std::string_view quote) {
  std::string notes = spec.help;
  if (!spec.aliases.empty()) notes += Fmt(" Also {0}{1}{0}.", quote, spec.aliases);
  if (spec.Is(kTrusted)) notes += " Not in targets.";
  return notes;
}

}  // namespace

Result<int> Inspect(const Arguments& arguments) {
  KILN_TRY(const std::string bytes, ReadFile(arguments.files[0]));
  const auto read = [&]() -> Result<std::vector<Artifact>> {
    if (SniffFormat(bytes)) {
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
  KILN_TRY(const std::vector<BackendInfo> backends, Engine::Of(context.compiler).Backends());
  for (const BackendInfo& backend : backends) {
    if (backend.writes == KILN_FORMAT_PREPARED_IR) continue;  // Part of another's step.
    const Strings reads = FormatNames(backend.reads & ~uint32_t{KILN_FORMAT_PREPARED_IR});
    const Strings writes = FormatNames(backend.writes);
    Print(arguments.json ? BackendJson(backend, reads, writes)
                         : Fmt("{:<11}{}\n{:11}{} -> {}\n{:11}{}: {}\n", backend.name,
                               backend.description, "", Join(reads, ", "), Join(writes, ", "), "",
                               backend.available ? "available" : "unavailable", backend.status));
  }
  return 0;
}

Result<int> ListOptions(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  if (arguments.markdown) Print("| Option | Type | Default | Meaning |\n|---|---|---|---|\n");
  for (const OptionSpec* spec : Engine::Of(context.compiler).setup().table.All()) {
    if (arguments.json) {
      Print(OptionJson(*spec));
    } else if (arguments.markdown) {
      Print(Fmt("| `{}` | {} | {} | {} |\n", spec->name, spec->TypeName(), spec->fallback,
                ReplaceAll(Notes(*spec, "`"), "__", "\\_\\_")));
    } else {
      Print(Fmt("{} ({}{}{})\n    {}\n", spec->name, spec->TypeName(),
                spec->fallback.empty() ? "" : "; default ", spec->fallback, Notes(*spec, "")));
    }
  }
  return 0;
}

Result<int> ManageCache(const Arguments& arguments) {
  KILN_TRY(const Context context, Context::Create(arguments));
  Engine& engine = Engine::Of(context.compiler);
  if (engine.setup().cache_dir.empty()) return Invalid("there is no cache: set HOME or cache_dir");
  const int64_t capacity = engine.setup().fixed.Integer("cache_size").value_or(0);
  DiskStore disk(engine.setup().cache_dir, capacity, /*must_be_private=*/false);
  uint64_t keep = arguments.action == "clear" ? 0 : capacity;
  if (!arguments.max_size.empty()) {
    if (arguments.action != "prune") return Invalid("--max-size is for `kiln cache prune`");
    const auto size =
        ParseValue(*engine.setup().table.Find("cache_size"), {"", arguments.max_size});
    if (!size) return Invalid("bad --max-size: {}", size.error().message);
    keep = ParseInteger((*size)[0]).value_or(0);
  }
  if (arguments.action != "stats") KILN_TRY(disk.Prune(keep));
  const DiskUsage usage = disk.Usage();
  Print(arguments.json ? CacheJson(disk.Name(), disk.capacity(), usage)
                       : Fmt("{}\n{} entries, {}; precompiled preambles, {}; cap {}\n", disk.Name(),
                             usage.entries, ByteCount(usage.entry_bytes),
                             ByteCount(usage.work_bytes), ByteCount(disk.capacity())));
  return 0;
}

}  // namespace kiln::cli
