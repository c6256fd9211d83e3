#include "kiln/artifact/ptx_mix.h"

#include <algorithm>
#include <map>
#include <utility>

#include "kiln/artifact/kernel_names.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_module.h"
#include "kiln/artifact/ptx_tokens.h"

namespace kiln {
namespace {

// ptxas may fuse a multiply and an add only if neither names a rounding mode.
bool MayBeFused(std::string_view instruction) {
  if (!IsOneOf(instruction.substr(0, 4), "mul. add. sub.")) return false;
  const Strings parts = Split(instruction, ".");
  const auto has = [&](std::string_view choices) {
    return std::ranges::any_of(parts,
                               [&](const std::string& part) { return IsOneOf(part, choices); });
  };
  return has("f16 f16x2 bf16 bf16x2 f32 f32x2 f64") && !has("rn rz rm rp");
}

std::string WithExplicitRounding(std::string_view text) {
  std::string rounded;
  size_t copied = 0;
  for (PtxTokens tokens(text); !tokens.peek().empty(); tokens.Next()) {
    if (!MayBeFused(tokens.peek())) continue;
    const size_t dot = tokens.offset() + tokens.peek().find('.');
    rounded.append(text.substr(copied, dot - copied)).append(".rn");
    copied = dot;
  }
  return rounded.append(text.substr(copied));
}

// One of the two modules, with its declarations by name.
struct Side {
  static Result<Side> Read(std::string_view text) {
    std::optional<PtxModule> module = ReadPtxModule(text);
    if (!module || module->has_debug_info) {
      return Invalid("its PTX has debug information, or a statement that Kiln does not know");
    }
    for (PtxTokens tokens(text); !tokens.peek().empty();) {
      if (IsOneOf(tokens.Next(), ".callprototype .calltargets")) {
        return Invalid("it calls functions through pointers, which could be of either policy");
      }
    }
    Side side = {text, std::move(*module)};
    for (const PtxDeclaration& each : side.module.declarations) {
      side.by_name[each.symbol.name] = each;  // A definition follows its prototype.
      side.by_stable_name[StableSymbol(each.symbol.name)] = each.symbol.name;
    }
    return side;
  }

  std::string_view TextOf(const PtxDeclaration& declaration) const {
    return text.substr(declaration.start, declaration.end - declaration.start);
  }

  const PtxDeclaration* Counterpart(const std::string& others_name) const {
    const auto found = by_stable_name.find(StableSymbol(others_name));
    return found != by_stable_name.end() ? &by_name.at(found->second) : nullptr;
  }

  // A variable's declaration, as it would be in any compile that gives the same variable.
  Strings StableWords(const PtxDeclaration& variable) const {
    Strings words;
    for (PtxTokens tokens(TextOf(variable)); !tokens.peek().empty();) {
      words.push_back(StableSymbol(std::string(tokens.Next())));
    }
    return words;
  }

  std::string_view text;
  PtxModule module;
  std::map<std::string, PtxDeclaration, std::less<>> by_name;
  std::map<std::string, std::string> by_stable_name;
};

// Strings and tables that the compiler has made and numbered, and that nothing writes.
bool IsCompilersConstant(std::string_view name) {
  return name.starts_with("$str") || name.starts_with("__unnamed_") ||
         name.starts_with("__const_$_") || name.starts_with("__cudart_");
}

class Transplant {
 public:
  Transplant(Side host, Side donor) : host_(std::move(host)), donor_(std::move(donor)) {
    for (int number = 1; Contains(host_.text, suffix_) || Contains(donor_.text, suffix_);) {
      suffix_ = Fmt("$kiln{}", ++number);
    }
    edit_.file_shift = host_.module.last_file;
    for (const std::string& label : donor_.module.section_labels) {
      edit_.renamed[label] = label + suffix_;
    }
  }

  Result<std::string> Run(const std::set<std::string>* kernels) && {
    KILN_TRY(CheckSameKernels());
    for (const auto& [name, declaration] : donor_.by_name) {
      if (!declaration.is_kernel ||
          (kernels != nullptr && !kernels->contains(StableSymbol(name)))) {
        continue;
      }
      const PtxDeclaration& own = *host_.Counterpart(name);
      replaced_.insert(own.start);
      edit_.renamed[name] = own.symbol.name;
      Copy(name);
    }
    while (!unread_.empty()) {
      const std::string name = std::move(unread_.back());
      unread_.pop_back();
      KILN_TRY(FollowUses(donor_.by_name.at(name)));
    }
    return WithLaterVersion(Join());
  }

 private:
  // What comes along goes where its kernel was, since the order of the kernels decides in which
  // slots the cubin keeps the variables' addresses.
  std::string Join() const {
    std::map<size_t, std::string> arrivals;  // By their place in the host's text.
    std::string pending;
    size_t place = end_of_shared_;
    for (const PtxDeclaration& each : donor_.module.declarations) {
      if (!copied_.contains(each.symbol.name)) continue;
      pending += edit_.Apply(donor_.TextOf(each)) + "\n\n";
      if (!each.is_kernel) continue;
      place = std::max(place, host_.Counterpart(each.symbol.name)->start);
      arrivals[place] += std::exchange(pending, "");
    }
    std::string text;
    size_t copied = 0;
    auto arrival = arrivals.begin();
    for (const PtxDeclaration& each : host_.module.declarations) {
      text += host_.text.substr(copied, each.start - copied);
      for (; arrival != arrivals.end() && arrival->first <= each.start; ++arrival) {
        text += arrival->second;
      }
      copied = replaced_.contains(each.start) ? each.end : each.start;
    }
    text.append(host_.text.substr(copied)) += '\n';
    for (; arrival != arrivals.end(); ++arrival) text += arrival->second;
    text += pending;
    for (const std::string_view table : donor_.module.line_tables)
      text += edit_.Apply(table) + '\n';
    return text;
  }

  Status CheckSameKernels() const {
    for (const auto& [one, other] : {std::pair(&host_, &donor_), std::pair(&donor_, &host_)}) {
      for (const auto& [name, declaration] : one->by_name) {
        if (!declaration.is_kernel) continue;
        const PtxDeclaration* counterpart = other->Counterpart(name);
        if (counterpart == nullptr || !counterpart->is_kernel) {
          return Invalid("the kernel {} exists under only one of the policies", name);
        }
      }
    }
    return {};
  }

  void Copy(const std::string& name) {
    if (copied_.insert(name).second) unread_.push_back(name);
  }

  Status FollowUses(const PtxDeclaration& user) {
    bool is_in_call = false;
    for (PtxTokens tokens(donor_.TextOf(user)); !tokens.peek().empty();) {
      const std::string_view token = tokens.Next();
      is_in_call = token == "call" || token == "call.uni" || (is_in_call && token != ";");
      const auto found = donor_.by_name.find(token);
      if (found == donor_.by_name.end() || token == user.symbol.name) continue;
      const PtxDeclaration& used = found->second;
      if (used.symbol.is_function && !is_in_call) {
        return Invalid("it takes the address of the function {}", token);
      }
      if (!edit_.renamed.contains(token)) KILN_TRY(Resolve(used));
    }
    return {};
  }

  // Decides whether the donor's symbol is the host's, or comes along.
  Status Resolve(const PtxDeclaration& used) {
    const std::string& name = used.symbol.name;
    const PtxDeclaration* own = host_.Counterpart(name);
    const bool is_helper =
        used.symbol.is_function && used.symbol.linkage != Symbol::Linkage::kUndefined;
    const bool is_shared =
        own != nullptr && !is_helper &&
        (used.symbol.is_function || host_.StableWords(*own) == donor_.StableWords(used));
    if (own != nullptr && !is_shared && !is_helper && !IsCompilersConstant(name)) {
      return Invalid("the variable {} differs between the policies", name);
    }
    edit_.renamed[name] = is_shared ? own->symbol.name : name + (own != nullptr ? suffix_ : "");
    if (is_shared) end_of_shared_ = std::max(end_of_shared_, own->end);
    if (!is_shared) Copy(name);
    return {};
  }

  std::string WithLaterVersion(const std::string& text) const {
    PtxTokens own(host_.text), other(donor_.text);
    const bool is_later = own.Accept(".version") && other.Accept(".version") &&
                          IsLaterVersion(other.peek(), own.peek());
    return is_later ? WithVersion(text, other.peek()) : text;
  }

  const Side host_, donor_;
  std::string suffix_ = "$kiln1";
  std::set<size_t> replaced_;  // Where those of the host's kernels start.
  size_t end_of_shared_ = 0;   // Of the host's declarations that the donor's kernels use.
  PtxEdit edit_;               // Of the donor's text.
  std::set<std::string> copied_;
  Strings unread_;  // Those of `copied_` whose own uses have not been followed yet.
};

}  // namespace

Result<std::string> WithFlagsAsDirectives(std::string_view text, bool fuses,
                                          std::optional<int64_t> register_flag) {
  std::string edited = fuses ? std::string(text) : WithExplicitRounding(text);
  if (!register_flag) return edited;
  KILN_TRY(const Ptx ptx, ReadPtx(edited));
  Strings reached;  // A kernel's own directives overrule the flag.
  for (const Ptx::Entry& entry : ptx.entries) {
    if (entry.info.launch_bounds || entry.register_limit != 0) continue;
    if (entry.uses_setmaxnreg) return Invalid("{} uses setmaxnreg", entry.info.name);
    reached.push_back(entry.info.name);
  }
  return CapRegisters(edited, *register_flag, &reached);
}

Result<std::string> ReplaceKernels(std::string_view host, std::string_view donor,
                                   const std::set<std::string>* kernels) {
  KILN_TRY(Side host_side, Side::Read(host));
  KILN_TRY(Side donor_side, Side::Read(donor));
  return Transplant(std::move(host_side), std::move(donor_side)).Run(kernels);
}

}  // namespace kiln
