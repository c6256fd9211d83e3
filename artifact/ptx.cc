#include "kiln/artifact/ptx.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace kiln {
namespace {

// Words, strings and single punctuation marks, without comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) { Next(); }

  std::string_view peek() const { return token_; }
  size_t offset() const { return end_ - token_.size(); }

  std::string_view Next() {
    const std::string_view previous = token_;
    SkipBlanks();
    const size_t start = end_;
    if (end_ < text_.size()) {
      const char first = text_[end_++];
      if (first == '"') SkipPast("\"");
      if (IsWordCharacter(first) || first == '.' || first == '%') {
        // A dot continues a number or an instruction, but starts the next of ".ptr.global".
        while (end_ < text_.size() &&
               (IsWordCharacter(text_[end_]) || (text_[end_] == '.' && first != '.'))) {
          ++end_;
        }
      }
    }
    token_ = text_.substr(start, end_ - start);
    return previous;
  }

  bool Accept(std::string_view token) { return token_ == token && !Next().empty(); }

  uint32_t Number() {
    std::string_view digits = Next();
    const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
    if (is_hex) digits.remove_prefix(2);
    uint32_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, is_hex ? 16 : 10);
    return value;
  }

  Dim3 Size() {
    std::array<uint32_t, 3> size = {Number(), 1, 1};
    for (size_t i = 1; i < size.size() && Accept(","); ++i) size[i] = Number();
    return {size[0], size[1], size[2]};
  }

 private:
  void SkipPast(std::string_view mark) {
    const size_t found = text_.find(mark, end_);
    end_ = found == std::string_view::npos ? text_.size() : found + mark.size();
  }

  void SkipBlanks() {
    while (end_ < text_.size()) {
      if (IsSpace(text_[end_])) {
        ++end_;
      } else if (text_[end_] == '/' && text_.substr(end_).starts_with("//")) {
        SkipPast("\n");
      } else if (text_[end_] == '/' && text_.substr(end_).starts_with("/*")) {
        SkipPast("*/");
      } else {
        return;
      }
    }
  }

  std::string_view text_;
  std::string_view token_;
  size_t end_ = 0;
};

Error Damaged(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the PTX is truncated or damaged: {}", what);
}

Status ReadParameters(Tokens& tokens, KernelInfo& kernel) {
  uint64_t end = 0;
  while (!tokens.Accept(")")) {
    uint64_t element = 8, count = 1, alignment = 1;
    bool is_pointer = false;
    while (!tokens.Accept(",") && tokens.peek() != ")") {
      const std::string_view token = tokens.Next();
      if (token.empty()) return Damaged("the parameters of " + kernel.name + " never end");
      if (token == ".ptr") is_pointer = true;
      // After .ptr, an alignment is that of the memory pointed to.
      if (token == ".align" && !is_pointer) alignment = tokens.Number();
      if (token == "[") count = tokens.Number();
      if (token.size() > 2 && token[0] == '.' && IsDigit(token[2])) {
        element = std::clamp<int64_t>(ParseInteger(token.substr(2)).value_or(32), 8, 128) / 8;
      }
    }
    alignment = std::max(alignment, element);
    const uint64_t offset = (end + alignment - 1) / alignment * alignment;
    end = offset + (element * count);
    if (end > UINT32_MAX) return Damaged("the parameters of " + kernel.name + " are too large");
    kernel.params.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(end - offset)});
  }
  return {};
}

// Reads up to the body. A declaration, which has none, is left out.
Status ReadEntry(Tokens& tokens, Ptx& ptx) {
  Ptx::Entry entry;
  entry.info.name = tokens.Next();
  if (tokens.Accept("(")) KILN_TRY(ReadParameters(tokens, entry.info));
  while (tokens.peek() != "{") {
    const std::string_view directive = tokens.Next();
    if (directive.empty()) return Damaged(entry.info.name + " has no body");
    if (directive == ";") return {};
    if (directive == ".pragma") {
      while (!tokens.peek().empty() && tokens.Next() != ";") {
      }
    } else if (directive == ".maxntid" || directive == ".reqntid") {
      entry.info.launch_bounds = tokens.Size();
      entry.info.bounds_are_required = directive == ".reqntid";
    } else if (directive == ".reqnctapercluster") {
      entry.info.cluster = tokens.Size();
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

}  // namespace

std::string_view PtxText(std::string_view bytes) {
  while (bytes.ends_with('\0')) bytes.remove_suffix(1);
  return WithoutBom(bytes);
}

bool LooksLikePtx(std::string_view bytes) { return Tokens(WithoutBom(bytes)).peek() == ".version"; }

Result<Ptx> ReadPtx(std::string_view text) {
  Tokens tokens(text);
  Ptx ptx;
  if (!tokens.Accept(".version")) return Damaged("it does not start with .version");
  ptx.version = tokens.Next();
  int64_t depth = 0;
  while (!tokens.peek().empty()) {
    const std::string_view token = tokens.Next();
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
    if (token == ".entry") KILN_TRY(ReadEntry(tokens, ptx));
    if (token == ".target" && ptx.arch.number == 0) {
      const Result<Arch> arch = Arch::Parse(tokens.Next());
      if (arch) ptx.arch = *arch;
    }
  }
  if (ptx.arch.number == 0) return Damaged("it has no .target");
  if (depth != 0) return Damaged("its braces do not match");
  ptx.arch.is_virtual = true;
  return ptx;
}

Result<std::string> CapRegisters(std::string_view text, uint32_t cap, const Strings* kernels) {
  KILN_TRY(const Ptx ptx, ReadPtx(text));
  std::string capped;
  size_t copied = 0;
  for (const Ptx::Entry& entry : ptx.entries) {
    if (kernels != nullptr && !Contains(*kernels, entry.info.name)) continue;
    const uint32_t limit = std::min(cap, MostRegisters(entry));
    capped += text.substr(copied, entry.limit_offset - copied);
    capped += entry.limit_size != 0 ? std::to_string(limit) : Fmt("\n.maxnreg {}\n", limit);
    copied = entry.limit_offset + entry.limit_size;
  }
  return capped.append(text.substr(copied));
}

std::string KeepHalfSubnormals(std::string_view text) {
  if (!Contains(text, ".f16")) return std::string(text);
  std::string kept;
  bool in_assembly = false;
  for (const std::string_view line : Lines(text)) {
    if (Contains(line, " inline asm")) in_assembly = Contains(line, "begin inline asm");
    const std::string_view code = Trim(line);
    const std::string_view instruction = code.substr(0, code.find_first_of(" \t"));
    const bool is_of_halves = (instruction.ends_with(".f16") || instruction.ends_with(".f16x2")) &&
                              !instruction.starts_with("cvt");
    kept += is_of_halves && !in_assembly ? ReplaceAll(line, ".ftz", "") : line;
  }
  return kept;
}

std::string NewestPtxVersion(int cuda_version) {
  const int major = cuda_version / 1000;
  const int minor = cuda_version % 1000 / 10;
  // CUDA 12.6 brought no new version.
  return Fmt("{}.{}", major - 4, major == 12 && minor >= 6 ? minor - 1 : minor);
}

}  // namespace kiln
