#include "kiln/backends/nvrtc/library/library.h"

#include <cerrno>

#include "kiln/backends/nvrtc/library/open_watch.h"
#include "kiln/backends/nvrtc/library/placement.h"
#include "kiln/backends/nvrtc/library/resident_heap.h"
#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

constexpr int kOutOfMemory = 1;
constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;
constexpr int kInternalError = 11;
// Address space only. The default of 256 MiB is too little for CUTLASS.
constexpr size_t kPchHeapSize = size_t{1} << 30;
constexpr size_t kRoomForLibrary = size_t{512} << 20;

std::string WithoutNuls(std::string text) {
  while (text.ends_with('\0')) text.pop_back();
  return text;
}

}  // namespace

void ReportFile(const Step& step, const std::string& path, int descriptor) {
  if (descriptor < 0) {
    step.Report(KILN_REPORT_ABSENT, path);
  } else {
    step.ReportOpenFile(path, descriptor);
  }
}

std::string Library::Getter::From(void* program) const {
  size_t count = 0;
  if (size(program, &count) != 0 || count == 0) return "";
  std::string bytes(count, '\0');
  return copy(program, bytes.data()) == 0 ? bytes : "";
}

Result<SharedLibrary> Library::Place(const Step& step, const std::string& path) {
  // A host's address space is not Kiln's to fill, and it has threads.
  const Result<uintptr_t> window =
      step.raw().is_isolated != 0 ? FindWindow() : Invalid("isolation is none");
  if (!window) why_not_placed_ = window.error().message;
  // The heap takes the window's first part, and each library a later one.
  uintptr_t top = window ? *window + kWindowSize : 0;
  Hasher addresses;
  const auto open = [&](const std::string& file) -> Result<SharedLibrary> {
    KILN_TRY(const SharedLibrary library,
             window ? OpenBelow(file, top) : SharedLibrary::Open(file));
    const uintptr_t address = AddressOf(library);
    if (window && (address > top || address < top - kRoomForLibrary)) {
      why_not_placed_ = "the system did not load NVRTC where Kiln asked";
    }
    top -= kRoomForLibrary;
    addresses.Add(address);
    return library;
  };
  // libnvrtc asks the loader for its builtins by name, which fails for a wheel unless they are in.
  builtins_ = step.Tools("nvrtc_builtins");
  for (const std::string& builtins : builtins_) KILN_TRY(open(builtins));
  KILN_TRY(const SharedLibrary library, open(path));

  int (*set_heap_size)(size_t) = nullptr;
  if (window && library.Bind(set_heap_size, "nvrtcSetPCHHeapSize")) {
    set_heap_size(kPchHeapSize);
    if (!PlaceHeap(library, *window, kPchHeapSize)) why_not_placed_ = "its heap cannot be placed";
  }
  addresses_ = addresses.digest();
  return library;
}

const std::string& Library::BuiltinHeader() const {
  std::call_once(header_is_read_, [&] {
    constexpr size_t kLeastSize = 4096;
    for (const std::string& path : builtins_) {
      const Result<std::string> bytes = ReadFile(path);
      const std::string_view all = bytes ? std::string_view(*bytes) : "";
      for (size_t start = 0, end = 0; start < all.size(); start = end + 1) {
        end = std::min(all.find('\0', start), all.size());
        const std::string_view run = all.substr(start, end - start);
        if (run.size() >= kLeastSize && Contains(run, "#define")) builtin_header_ += run;
      }
    }
  });
  return builtin_header_;
}

StepStatus Library::Load(const Step& step) {
  KILN_TRY(const std::string path, step.Tool("nvrtc"));
  KILN_TRY(const SharedLibrary library, Place(step, path));
  int (*get_version)(int*, int*) = nullptr;
  int (*count_archs)(int*) = nullptr;
  int (*get_archs)(int*) = nullptr;
  KILN_TRY(library.Require(get_version, "nvrtcVersion"));
  KILN_TRY(library.Require(count_archs, "nvrtcGetNumSupportedArchs"));
  KILN_TRY(library.Require(get_archs, "nvrtcGetSupportedArchs"));
  KILN_TRY(library.Require(create_, "nvrtcCreateProgram"));
  KILN_TRY(library.Require(destroy_, "nvrtcDestroyProgram"));
  KILN_TRY(library.Require(compile_, "nvrtcCompileProgram"));
  KILN_TRY(library.Require(add_name_, "nvrtcAddNameExpression"));
  KILN_TRY(library.Require(lowered_name_, "nvrtcGetLoweredName"));
  KILN_TRY(library.Require(error_text_, "nvrtcGetErrorString"));
  for (auto [getter, name] : {std::pair(&log_, "ProgramLog"), std::pair(&ptx_, "PTX"),
                              std::pair(&cubin_, "CUBIN"), std::pair(&lto_ir_, "LTOIR")}) {
    KILN_TRY(library.Require(getter->size, Fmt("nvrtcGet{}Size", name).c_str()));
    KILN_TRY(library.Require(getter->copy, Fmt("nvrtcGet{}", name).c_str()));
  }
  library.Bind(pch_status_, "nvrtcGetPCHCreateStatus");
  sees_files_ = OpenWatch::Install(library);

  int major = 0, minor = 0, count = 0;
  get_version(&major, &minor);
  version_ = (major * 100) + minor;
  count_archs(&count);
  std::vector<int> archs(count);
  get_archs(archs.data());
  for (const int arch : archs) step.Report(KILN_REPORT_ARCH, std::to_string(arch));
  step.Log(Fmt("NVRTC {}.{}, {}", major, minor, path));
  if (!has_pch()) why_not_placed_ = "this version cannot precompile headers";
  if (!why_not_placed_.empty()) {
    step.Log("; processes cannot share precompiled preambles, because " + why_not_placed_);
  }
  return {};
}

Compiled Library::Compile(const Program& program, const FileObserver& on_file) const {
  std::vector<const char*> names, texts;
  for (const Program::Header& header : program.headers) {
    names.push_back(header.name.c_str());
    texts.push_back(header.text.c_str());
  }
  const std::vector<const char*> flags = Pointers(program.flags);

  void* handle = nullptr;
  int code = create_(&handle, program.source.c_str(), program.name.c_str(),
                     static_cast<int>(names.size()), texts.data(), names.data());
  if (code != 0) return {.met_trouble = true, .log = error_text_(code)};
  for (const std::string& expression : program.name_expressions) {
    if (code == 0) code = add_name_(handle, expression.c_str());
  }
  Strings files_read;
  bool met_trouble = false;
  if (code == 0) {
    const OpenWatch watch([&](const std::string& path, int descriptor) {
      if (descriptor < 0 && errno != ENOENT && errno != ENOTDIR) {
        met_trouble = true;
        return;
      }
      if (descriptor >= 0) files_read.push_back(path);
      on_file(path, descriptor);
    });
    code = compile_(handle, static_cast<int>(flags.size()), flags.data());
    met_trouble = met_trouble || OpenWatch::saw_failed_write();
  }
  Compiled compiled = {.ok = code == 0,
                       .bad_flag = code == kInvalidOption,
                       .made_pch = has_pch() && pch_status_(handle) == 0,
                       .log = WithoutNuls(log_.From(handle)),
                       .files_read = std::move(files_read)};
  // Its front end reports a lack of memory as an error in the source.
  compiled.met_trouble = met_trouble || code == kOutOfMemory || code == kInternalError ||
                         (code != 0 && Contains(Lower(compiled.log), "out of memory"));
  if (code != 0 && (code != kCompilationFailed || compiled.log.empty())) {
    compiled.log += Fmt("{}\n", error_text_(code));
  }
  if (compiled.ok) {
    const bool is_ptx = program.output_format == KILN_FORMAT_PTX;
    const Getter& binary = program.output_format == KILN_FORMAT_LTOIR ? lto_ir_ : cubin_;
    if (is_ptx || program.keep_ptx) compiled.ptx = WithoutNuls(ptx_.From(handle));
    compiled.output = is_ptx ? compiled.ptx : binary.From(handle);
    for (const std::string& expression : program.name_expressions) {
      const char* symbol = "";
      lowered_name_(handle, expression.c_str(), &symbol);
      compiled.lowered_names.emplace_back(symbol);
    }
  }
  destroy_(&handle);
  return compiled;
}

bool Library::ObeysRestrict() const {
  const Program probe = {
      .name = "probe.cu",
      .source = "__global__ void k(int* a, int* b) { b[0] = *a + 1; b[1] = *a; }",
      .flags = {"--restrict"},
      .output_format = KILN_FORMAT_PTX};
  const std::string ptx = Compile(probe, [](const std::string&, int) {}).output;
  return !ptx.empty() && ptx.find("ld.global") == ptx.rfind("ld.global");
}

bool Library::Accepts(const std::string& flag) const {
  const Program probe = {.name = "probe.cu", .flags = {flag}, .output_format = KILN_FORMAT_PTX};
  return !Compile(probe, [](const std::string&, int) {}).bad_flag;
}

}  // namespace kiln::nvrtc
