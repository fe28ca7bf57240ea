// hipRTC, and HIP's modules. A code object is a shared library that the host's compiler builds from
// the same source, with builtins.cuh in place of the hardware.

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>

#include "tests/emulator/lanes.hpp"
#include "tests/emulator/machine.hpp"
#include "tests/files.hpp"

namespace heddle::emulator {
namespace {

using test::read_file;
using test::TemporaryFolder;

struct Program {
  std::map<std::string, std::string> files;
  std::string log;
  std::string code;
};

struct Function {
  const Kernel& kernel;
  int device;
};

/// Tests plant a fault by naming text of the kernels, and what takes its place.
void plant_fault(std::string& text) {
  const char* old = std::getenv("EMULATOR_REPLACES");
  const char* fault = std::getenv("EMULATOR_WITH");
  if (old != nullptr && fault != nullptr) boost::replace_all(text, old, fault);
}

/// The word that follows `mark`.
std::string_view word_after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.rfind(mark);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + mark.size());
  return text.substr(0, text.find_first_of(" (\n"));
}

std::string exports_of(std::string_view source, std::string_view architecture) {
  return fmt::format(R"(
extern "C" const char emulated_architecture[] = "{}";
extern "C" const auto emulated_kernel = heddle::emulator::describe<{}::heddle_{}>();
)",
                     architecture, word_after(source, "// namespace "),
                     word_after(source, " heddle_"));
}

}  // namespace

extern "C" {

int hiprtcCreateProgram(Program** program, const char* source, const char* /*name*/, int count,
                        const char* const* texts, const char* const* paths) {
  *program = new Program{{{"kernel.cpp", source}}};
  for (int i = 0; i < count; ++i) plant_fault((*program)->files[paths[i]] = texts[i]);
  return kOk;
}

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return kOk;
}

int hiprtcCompileProgram(Program* program, int /*count*/, const char* const* options) {
  const std::string_view architecture = word_after(options[0], "--offload-arch=");
  // As the real one does.
  if (architecture == "gfx950" && hip_version() < 70'000'000) std::abort();

  const TemporaryFolder folder;
  program->files["kernel.cpp"] += exports_of(program->files["kernel.cpp"], architecture);
  for (const auto& [path, text] : program->files) {
    create_directories((folder.path / path).parent_path());
    std::ofstream{folder.path / path} << text;
  }
  // A misaligned vector would be slow or wrong on a GPU, so it traps.
  const int status = std::system(
      fmt::format(
          "cd '{}' && '{}' -std=c++20 -Og -w -shared -fPIC -nostdinc -fno-strict-aliasing "
          "-fno-gnu-unique -Wl,-Bsymbolic -fsanitize=alignment -fsanitize-undefined-trap-on-error "
          "-D__{}__ -I. -I'{}' -include tests/emulator/builtins.cuh kernel.cpp -o code 2>log",
          folder.path.string(), HEDDLE_CXX, architecture, HEDDLE_ROOT)
          .c_str());
  program->log = read_file(folder.path / "log");
  program->code = read_file(folder.path / "code");
  return status == 0 ? kOk : kInvalidValue;
}

int hiprtcGetProgramLogSize(Program* program, std::size_t* size) {
  *size = program->log.size();
  return kOk;
}

int hiprtcGetProgramLog(Program* program, char* log) {
  std::ranges::copy(program->log, log);
  return kOk;
}

int hiprtcGetCodeSize(Program* program, std::size_t* size) {
  *size = program->code.size();
  return kOk;
}

int hiprtcGetCode(Program* program, char* code) {
  std::ranges::copy(program->code, code);
  return kOk;
}

int hipModuleLoadData(void** module, const char* image) {
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  const TemporaryFolder folder;
  std::ofstream{folder.path / "code"}
      << std::string_view{image, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize};
  *module = dlopen((folder.path / "code").c_str(), RTLD_NOW);
  if (*module == nullptr) return kInvalidValue;
  const auto* architecture = static_cast<const char*>(dlsym(*module, "emulated_architecture"));
  return architecture == kGpus.at(this_thread().device).architecture ? kOk : kNoBinaryForGpu;
}

int hipModuleGetFunction(Function** function, void* module, const char* entry) {
  if (dlsym(module, entry) == nullptr) return kInvalidValue;
  *function = new Function{*static_cast<const Kernel*>(dlsym(module, "emulated_kernel")),
                           this_thread().device};
  return kOk;
}

int hipModuleLaunchKernel(Function* function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                          unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned shared_bytes,
                          Stream* stream, const char** arguments, void** extra) {
  if (function->device != this_thread().device) return kInvalidDevice;
  if (blocks == 0 || threads > 1024 || std::uint64_t{blocks} * threads >> 32 != 0 ||
      shared_bytes > kGpus.at(function->device).shared_bytes || extra != nullptr) {
    return kInvalidValue;
  }
  const std::vector argument(arguments[0], arguments[0] + function->kernel.argument_bytes);
  return Stream::enqueue(stream, [=] {
    run_grid(function->kernel, {blocks, threads, shared_bytes}, argument.data());
  });
}

}  // extern "C"

}  // namespace heddle::emulator
