// NVIDIA does not document the .nv.info records. These were measured on CUDA 12.9 to 13.x.
#include "kiln/artifact/cubin.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <map>

#include "kiln/artifact/byte_view.h"
#include "kiln/support/cuda_version.h"

namespace kiln {
namespace {

constexpr uint8_t kEntryFlag = 0x10;
constexpr uint32_t kReservedShared = 1024;  // From sm_90 on, part of .nv.shared.NAME.
constexpr uint32_t kMostParameterBytes = 0xffff;

enum Attribute : uint8_t {
  kMaxThreads = 0x05,
  kArchSpecific = 0x09,  // In .nv.compat.
  kRequiredThreads = 0x10,
  kStackSize = 0x12,
  kParameter = 0x17,
  kRegisters = 0x2f,
  kClusterSize = 0x3d,
  kLargeParameter = 0x45,
  kChangesRegisters = 0x54,
  kSpillAnnotations = 0x55,  // Eight bytes for each instruction.
  kBlocksAreClusters = 0x5b,
};

struct Record {
  uint8_t id;
  uint16_t value;
  std::array<uint32_t, 3> words;
};

Error DamagedCubin(std::string_view what) {
  return Fail(ErrorCode::kCorrupt, "the cubin is truncated or damaged: {}", what);
}

Result<std::string_view> StringAt(std::string_view table, uint32_t offset) {
  const size_t end = table.find('\0', offset);
  if (end == std::string_view::npos) return DamagedCubin("a name lies outside its table");
  return table.substr(offset, end - offset);
}

// Each is a format byte, an id byte and 16 bits, which in format 4 count the bytes that follow.
Result<std::vector<Record>> ReadRecords(const Cubin::Section* section) {
  std::vector<Record> records;
  for (std::string_view rest = section != nullptr ? section->bytes : ""; !rest.empty();) {
    const auto value = ReadAt<uint16_t>(rest, 2);
    const auto payload = value ? Slice(rest, 4, rest[0] == 4 ? *value : 0) : std::nullopt;
    if (!payload || rest[0] < 1 || rest[0] > 4)
      return DamagedCubin("a kernel attribute is malformed");
    Record record = {static_cast<uint8_t>(rest[1]), *value, {}};
    std::memcpy(record.words.data(), payload->data(),
                std::min(payload->size(), sizeof(record.words)));
    records.push_back(record);
    rest.remove_prefix(4 + payload->size());
  }
  return records;
}

Status ReadSections(std::string_view bytes, const Elf64_Ehdr& header, Cubin& cubin) {
  const auto first = ReadAt<Elf64_Shdr>(bytes, header.e_shoff);
  if (!first || header.e_shentsize != sizeof(Elf64_Shdr))
    return DamagedCubin("it has no section table");
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : first->sh_size;
  std::vector<uint32_t> name_offsets;
  for (uint64_t i = 0; i < count; ++i) {
    const auto entry = ReadAt<Elf64_Shdr>(bytes, header.e_shoff + (i * sizeof(Elf64_Shdr)));
    if (!entry) return DamagedCubin("the section table is cut short");
    const auto content = Slice(bytes, entry->sh_offset, entry->sh_size);
    // Sections of shared, local and zeroed memory have sizes but no bytes, under several types.
    const bool has_bytes = entry->sh_type != SHT_NOBITS && entry->sh_type != SHT_NULL;
    const bool may_be_memory = entry->sh_type >= SHT_LOPROC && (entry->sh_flags & SHF_WRITE) != 0;
    if (!content && has_bytes && !may_be_memory)
      return DamagedCubin("a section lies outside the file");
    cubin.sections.push_back({"", has_bytes ? content.value_or("") : "", entry->sh_size});
    name_offsets.push_back(entry->sh_name);
  }
  const uint64_t names = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first->sh_link;
  if (names >= count) return DamagedCubin("it has no section names");
  const std::string_view table = cubin.sections[names].bytes;
  for (uint64_t i = 0; i < count; ++i) {
    KILN_TRY(cubin.sections[i].name, StringAt(table, name_offsets[i]));
  }
  std::sort(cubin.sections.begin(), cubin.sections.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(bytes, header.e_phoff + (i * sizeof(Elf64_Phdr)));
    if (!segment || !Slice(bytes, segment->p_offset, segment->p_filesz)) {
      return DamagedCubin("a segment lies outside the file");
    }
  }
  return {};
}

Status ReadArch(const Elf64_Ehdr& header, Cubin& cubin) {
  // Toolkits before CUDA 13 write ABI version 7 for devices up to sm_90.
  const bool is_old = header.e_ident[EI_ABIVERSION] < 8;
  cubin.arch.number = static_cast<int>((header.e_flags >> (is_old ? 0 : 8)) & 0xff);
  if (cubin.arch.number < 10) return DamagedCubin("it names no architecture");
  if ((header.e_flags & (is_old ? 0x800 : 0x8)) != 0) cubin.arch.suffix = 'a';
  KILN_TRY(const auto records, ReadRecords(cubin.Find(".nv.compat")));
  for (const Record& record : records) {
    if (record.id == kArchSpecific && record.value == 1) cubin.arch.suffix = 'a';
  }
  // The family suffix shows only in the recorded command line.
  const Cubin::Section* note = cubin.Find(".note.nv.tkinfo");
  for (const char suffix : {'a', 'f'}) {
    if (note != nullptr && Contains(note->bytes, Fmt("-arch sm_{}{}", cubin.arch.number, suffix))) {
      cubin.arch.suffix = suffix;
    }
  }
  return {};
}

Status ReadKernel(Cubin& cubin, bool is_final, KernelInfo& kernel) {
  if (cubin.Find(".text." + kernel.name) == nullptr)
    return DamagedCubin(kernel.name + " has no code");
  KILN_TRY(const auto records, ReadRecords(cubin.Find(".nv.info." + kernel.name)));
  std::map<uint32_t, Parameter> params;
  for (const auto& [id, value, words] : records) {
    const Dim3 size(words[0], words[1], words[2]);
    if (id == kParameter || id == kLargeParameter) {
      params[words[1] & 0xffff] = {words[1] >> 16,
                                   id == kParameter ? words[2] >> 18 : words[2] & 0xffff};
    } else if (id == kMaxThreads || id == kRequiredThreads) {
      if (!kernel.bounds_are_required) kernel.launch_bounds = size;
      if (id == kRequiredThreads) kernel.bounds_are_required = true;
    } else if (id == kClusterSize) {
      kernel.cluster = size;
    } else if (id == kBlocksAreClusters) {
      kernel.grid_counts_clusters = true;
    } else if (id == kSpillAnnotations) {
      cubin.spills[kernel.name] += value / 8;
    } else if (id == kChangesRegisters) {
      cubin.kernels_with_setmaxnreg.push_back(kernel.name);
    }
  }
  uint32_t end = 0;
  for (const auto& [ordinal, param] : params) {
    if (ordinal != kernel.params.size() || param.offset < end ||
        param.offset + param.size > kMostParameterBytes) {
      return DamagedCubin("the parameters of " + kernel.name + " do not add up");
    }
    end = param.offset + param.size;
    kernel.params.push_back(param);
  }
  if (const Cubin::Section* shared = cubin.Find(".nv.shared." + kernel.name)) {
    const bool has_reserve = is_final && cubin.arch.number >= 90 && shared->size >= kReservedShared;
    kernel.shared_bytes = static_cast<uint32_t>(shared->size - (has_reserve ? kReservedShared : 0));
  }
  return {};
}

// The kernels that libcudadevrt brings along are its own business.
bool IsOfDeviceRuntime(std::string_view name) {
  return name.starts_with("__nv_static_") && Contains(name, "cuda_device_runtime");
}

Symbol::Linkage LinkageOf(const Elf64_Sym& symbol) {
  if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) return Symbol::Linkage::kLocal;
  if (symbol.st_shndx == SHN_UNDEF) return Symbol::Linkage::kUndefined;
  return ELF64_ST_BIND(symbol.st_info) == STB_WEAK ? Symbol::Linkage::kWeak
                                                   : Symbol::Linkage::kVisible;
}

}  // namespace

Result<std::vector<Cubin::Section>> ReadElfSections(std::string_view bytes) {
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
    return DamagedCubin("it has no ELF header");
  Cubin file;
  KILN_TRY(ReadSections(bytes, *header, file));
  return std::move(file.sections);
}

const Cubin::Section* Cubin::Find(std::string_view name) const {
  const auto found = std::partition_point(sections.begin(), sections.end(),
                                          [&](const Section& s) { return s.name < name; });
  return found != sections.end() && found->name == name ? &*found : nullptr;
}

bool DriverSupplies(std::string_view name) {
  return IsOneOf(name, "vprintf malloc free __assertfail __profile") ||
         name.starts_with("cudaGraph") || name.starts_with("__cuda") || name.starts_with("cnp");
}

Result<Cubin> ReadCubin(std::string_view bytes) {
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (!header || !bytes.starts_with(ELFMAG)) return DamagedCubin("it has no ELF header");
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != kCudaMachine) {
    return Error{ErrorCode::kCorrupt, "the ELF file is no cubin: it is for another machine"};
  }
  Cubin cubin;
  KILN_TRY(ReadSections(bytes, *header, cubin));
  KILN_TRY(ReadArch(*header, cubin));
  const Cubin::Section* symbols = cubin.Find(".symtab");
  const Cubin::Section* names = cubin.Find(".strtab");
  if (symbols == nullptr || names == nullptr) return DamagedCubin("it has no symbol table");

  std::map<uint32_t, KernelInfo> kernels;
  for (uint32_t i = 0; const auto symbol = ReadAt<Elf64_Sym>(symbols->bytes, i * sizeof(Elf64_Sym));
       ++i) {
    KILN_TRY(const std::string_view name, StringAt(names->bytes, symbol->st_name));
    const int type = ELF64_ST_TYPE(symbol->st_info);
    if (type != STT_SECTION && !name.empty()) {
      cubin.symbols.push_back({std::string(name), LinkageOf(*symbol), type == STT_FUNC});
    }
    if (type != STT_FUNC) continue;
    if (symbol->st_shndx == SHN_UNDEF) {
      const bool is_needed = ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL && !DriverSupplies(name);
      if (is_needed) cubin.undefined.emplace_back(name);
    } else if ((symbol->st_other & kEntryFlag) != 0 && !IsOfDeviceRuntime(name)) {
      kernels[i].name = name;
    }
  }
  KILN_TRY(const auto records, ReadRecords(cubin.Find(".nv.info")));
  for (const auto& [id, value, words] : records) {
    const auto kernel = kernels.find(words[0]);
    if (kernel == kernels.end()) continue;
    if (id == kRegisters) kernel->second.registers = words[1];
    if (id == kStackSize && words[1] != UINT32_MAX) kernel->second.local_bytes = words[1];
  }
  for (auto& [index, kernel] : kernels) {
    KILN_TRY(ReadKernel(cubin, header->e_type != ET_REL, kernel));
    cubin.kernels.push_back(std::move(kernel));
  }
  return cubin;
}

int ToolkitVersionOf(std::string_view cubin) {
  const Result<Cubin> parsed = ReadCubin(cubin);
  const Cubin::Section* note = parsed ? parsed->Find(".note.nv.tkinfo") : nullptr;
  constexpr std::string_view kMark = "Cuda compilation tools, release ";
  const size_t at = note != nullptr ? note->bytes.find(kMark) : std::string_view::npos;
  return at == std::string_view::npos ? 0 : ParseCudaVersion(note->bytes.substr(at + kMark.size()));
}

}  // namespace kiln
