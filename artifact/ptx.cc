#include "kiln/artifact/ptx.h"

#include <algorithm>

#include "kiln/artifact/ptx_tokens.h"

namespace kiln {
namespace {

Error DamagedPtx(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the PTX is truncated or damaged: {}", what);
}

// Parameters are aligned within the constant bank, where they start at this address. The numbers
// are those of ptxas 12.9 to 13.x.
uint64_t FirstParameterAddress(int arch, bool is_large) {
  if (arch >= 100) return 0x380;
  if (arch >= 90) return 0x210;
  if (is_large) return 0x1a80;
  return arch >= 70 ? 0x160 : 0x140;
}

// Sets the offsets, and returns where the last parameter ends.
uint64_t LayOut(std::vector<Parameter>& params, const std::vector<uint64_t>& alignments,
                uint64_t first_address) {
  uint64_t end = 0;
  for (size_t i = 0; i < params.size(); ++i) {
    const uint64_t address =
        (first_address + end + alignments[i] - 1) / alignments[i] * alignments[i];
    params[i].offset = static_cast<uint32_t>(address - first_address);
    end = address - first_address + params[i].size;
  }
  return end;
}

// `letter` is that of a type such as .u32, .f32 or .b8.
ParameterType TypeOf(char letter, bool is_pointer, bool is_array) {
  if (is_array) return ParameterType::kStruct;
  if (is_pointer) return ParameterType::kPointer;
  if (letter == 'f') return ParameterType::kFloat;
  return letter == 'u' || letter == 's' ? ParameterType::kInteger : ParameterType::kUnknown;
}

Status ReadParameters(PtxTokens& tokens, int arch, KernelInfo& kernel) {
  constexpr uint64_t kMostSmallBytes = 4352;
  const auto too_large = [&] {
    return DamagedPtx("the parameters of " + kernel.name + " are too large");
  };
  std::vector<uint64_t> alignments;
  while (!tokens.Accept(")")) {
    uint64_t element = 8, alignment = 1;
    std::optional<uint64_t> count;
    char letter = 'b';
    bool is_pointer = false;
    while (!tokens.Accept(",") && tokens.peek() != ")") {
      const std::string_view token = tokens.Next();
      if (token.empty()) return DamagedPtx("the parameters of " + kernel.name + " never end");
      if (token == ".ptr") is_pointer = true;
      // After .ptr, an alignment is that of the memory pointed to.
      if (token == ".align" && !is_pointer) alignment = tokens.Number();
      if (token == "[") count = tokens.Number();
      if (token.size() > 2 && token[0] == '.' && IsDigit(token[2])) {
        letter = token[1];
        element = std::clamp<int64_t>(ParseInteger(token.substr(2)).value_or(32), 8, 128) / 8;
      }
    }
    const uint64_t size = element * count.value_or(1);
    if (size > UINT32_MAX) return too_large();
    alignments.push_back(std::max(alignment, element));
    kernel.params.push_back({0, static_cast<uint32_t>(size)});
    kernel.types.push_back(TypeOf(letter, is_pointer, count.has_value()));
  }
  const bool is_large = LayOut(kernel.params, alignments, 0) > kMostSmallBytes;
  if (LayOut(kernel.params, alignments, FirstParameterAddress(arch, is_large)) > UINT32_MAX) {
    return too_large();
  }
  return {};
}

// Reads up to the body. A declaration, which has none, is left out.
Status ReadEntry(PtxTokens& tokens, int arch, Ptx& ptx) {
  Ptx::Entry entry;
  entry.info.name = tokens.Next();
  if (tokens.Accept("(")) KILN_TRY(ReadParameters(tokens, arch, entry.info));
  while (tokens.peek() != "{") {
    const std::string_view directive = tokens.Next();
    if (directive.empty()) return DamagedPtx(entry.info.name + " has no body");
    if (directive == ";") return {};
    if (directive == ".pragma") {
      while (!tokens.peek().empty() && tokens.Next() != ";") {
      }
    } else if (directive == ".maxntid" || directive == ".reqntid") {
      entry.info.launch_bounds = tokens.Size();
      entry.info.bounds_are_required = directive == ".reqntid";
    } else if (directive == ".reqnctapercluster") {
      entry.info.cluster = tokens.Size();
    } else if (directive == ".blocksareclusters") {
      entry.info.grid_counts_clusters = true;
    } else if (directive == ".minnctapersm") {
      entry.min_blocks = std::max(tokens.Number(), 1U);
    } else if (directive == ".maxnreg") {
      entry.limit_offset = tokens.offset();
      entry.limit_size = tokens.peek().size();
      entry.register_limit = tokens.Number();
    }
  }
  if (entry.limit_size == 0) entry.limit_offset = tokens.offset();
  ptx.entries.push_back(std::move(entry));
  return {};
}

// A multiprocessor has 64 Ki registers in four parts. Each warp takes them from one, 8 a thread.
uint32_t MostRegisters(const Ptx::Entry& entry) {
  uint64_t most = entry.register_limit != 0 ? entry.register_limit : 255;
  if (entry.info.launch_bounds) {
    const uint64_t threads = std::clamp<uint64_t>(entry.info.launch_bounds->volume(), 1, 1024);
    const uint64_t warps_a_part = (((threads + 31) / 32 * entry.min_blocks) + 3) / 4;
    most = std::min(most, std::max<uint64_t>(16384 / 32 / warps_a_part / 8 * 8, 24));
  }
  return static_cast<uint32_t>(most);
}

std::string WithDirective(std::string_view text, std::string_view name, std::string_view value) {
  PtxTokens tokens(text);
  while (!tokens.peek().empty() && tokens.Next() != name) {
  }
  if (tokens.peek().empty()) return std::string(text);
  return std::string(text).replace(tokens.offset(), tokens.peek().size(), value);
}

}  // namespace

std::string_view PtxText(std::string_view bytes) {
  while (bytes.ends_with('\0')) bytes.remove_suffix(1);
  return WithoutBom(bytes);
}

bool LooksLikePtx(std::string_view bytes) {
  return PtxTokens(WithoutBom(bytes)).peek() == ".version";
}

Result<Ptx> ReadPtx(std::string_view text, int device) {
  PtxTokens tokens(text);
  Ptx ptx;
  if (!tokens.Accept(".version")) return DamagedPtx("it does not start with .version");
  ptx.version = tokens.Next();
  int64_t depth = 0;
  bool in_entry = false, function_has_setmaxnreg = false;
  std::vector<size_t> callers;
  while (!tokens.peek().empty()) {
    const std::string_view token = tokens.Next();
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
    if (token == ".func") in_entry = false;
    if (token == ".entry") {
      const size_t before = ptx.entries.size();
      KILN_TRY(ReadEntry(tokens, device != 0 ? device : ptx.arch.number, ptx));
      in_entry = ptx.entries.size() > before;
    }
    if (token.starts_with("setmaxnreg.")) {
      (in_entry ? ptx.entries.back().uses_setmaxnreg : function_has_setmaxnreg) = true;
    }
    if (in_entry && (token == "call" || token == "call.uni"))
      callers.push_back(ptx.entries.size() - 1);
    if (token == ".target" && ptx.arch.number == 0) {
      const Result<Arch> arch = Arch::Parse(tokens.Next());
      if (arch) ptx.arch = *arch;
    }
  }
  if (ptx.arch.number == 0) return DamagedPtx("it has no .target");
  if (depth != 0) return DamagedPtx("its braces do not match");
  for (const size_t caller : callers)
    ptx.entries[caller].uses_setmaxnreg |= function_has_setmaxnreg;
  ptx.arch.is_virtual = true;
  return ptx;
}

Result<std::string> CapRegisters(std::string_view text, uint32_t cap, const Strings* kernels) {
  KILN_TRY(const Ptx ptx, ReadPtx(text));
  std::string capped;
  size_t copied = 0;
  for (const Ptx::Entry& entry : ptx.entries) {
    if (entry.uses_setmaxnreg) continue;
    if (kernels != nullptr && !Contains(*kernels, entry.info.name)) continue;
    const uint32_t limit = std::min(cap, MostRegisters(entry));
    capped += text.substr(copied, entry.limit_offset - copied);
    capped += entry.limit_size != 0 ? std::to_string(limit) : Fmt("\n.maxnreg {}\n", limit);
    copied = entry.limit_offset + entry.limit_size;
  }
  return capped.append(text.substr(copied));
}

std::string WhyCapDoesNotHold(std::string_view kernel, int64_t cap) {
  return Fmt(
      "max_register_count={} does not hold for {}: it uses setmaxnreg, which would wait forever "
      "for registers that the cap has taken away",
      cap, kernel);
}

std::string KeepHalfSubnormals(std::string_view text) {
  if (!Contains(text, "f16")) return std::string(text);
  std::string kept;
  bool in_assembly = false;
  for (const std::string_view line : Lines(text)) {
    if (Contains(line, " inline asm")) in_assembly = Contains(line, "begin inline asm");
    std::string_view code = Trim(line);
    if (code.starts_with('@')) code = Trim(code.substr(std::min(code.find(' '), code.size())));
    const std::string_view instruction = code.substr(0, code.find_first_of(" \t"));
    const bool is_of_halves = (instruction.ends_with("f16") || instruction.ends_with("f16x2")) &&
                              !instruction.starts_with("cvt") &&
                              !instruction.starts_with("ex2.approx.ftz.bf16");  // Its only form.
    kept += is_of_halves && !in_assembly ? ReplaceAll(line, ".ftz", "") : line;
  }
  return kept;
}

std::string WithoutDebugTarget(std::string_view text) {
  PtxTokens tokens(text);
  while (!tokens.peek().empty() && tokens.Next() != ".target") {
  }
  tokens.Next();
  while (tokens.peek() == ",") {
    const size_t comma = tokens.offset();
    tokens.Next();
    const size_t end = tokens.offset() + tokens.peek().size();
    if (tokens.Next() == "debug") return std::string(text).erase(comma, end - comma);
  }
  return std::string(text);
}

std::string_view DebugTail(std::string_view text) {
  const std::string_view tail = text.substr(std::min(text.find("\n\t.file\t"), text.size()));
  for (const std::string_view line : Lines(tail)) {
    const std::string_view code = Trim(line.substr(0, line.find("//")));
    const std::string_view word = code.substr(0, code.find_first_of(" \t"));
    const bool is_debug = code.empty() || IsOneOf(word, ".file { } .b8 .b16 .b32 .b64") ||
                          (word == ".section" && Contains(code, ".debug_")) ||
                          (word == code && word.ends_with(':'));
    if (!is_debug || Contains(code, ";")) return {};
  }
  return tail;
}

std::string WithVersion(std::string_view text, std::string_view version) {
  return WithDirective(text, ".version", version);
}

std::string WithTarget(std::string_view text, std::string_view arch) {
  return WithDirective(text, ".target", arch);
}

bool IsLaterVersion(std::string_view version, std::string_view than) {
  const auto numbers = [](std::string_view text) {
    std::vector<int64_t> all;
    for (const std::string& part : Split(text, ".")) all.push_back(ParseInteger(part).value_or(0));
    return all;
  };
  return numbers(version) > numbers(than);
}

std::string NewestPtxVersion(int cuda_version) {
  const int major = cuda_version / 1000;
  const int minor = cuda_version % 1000 / 10;
  // CUDA 12.6 brought no new version.
  return Fmt("{}.{}", major - 4, major == 12 && minor >= 6 ? minor - 1 : minor);
}

}  // namespace kiln
