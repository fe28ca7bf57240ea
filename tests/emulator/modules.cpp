// The run-time compiler, and modules. A binary is a shared library that the host's compiler builds
// from the same source, with a builtins.cuh in place of the hardware.

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>

#include "kernels/abi/hopper.hpp"
#include "tests/emulator/machine.hpp"
#include "tests/emulator/nvidia/assembly.hpp"
#include "tests/files.hpp"

namespace heddle::emulator {
namespace {

using test::read_file;
using test::TemporaryFolder;

// As on an H100, a load waits for all work, and meanwhile nothing can be launched.
std::mutex loading;

struct Program {
  std::map<std::string, std::string> files;
  std::string log;
  std::string code;
};

/// As many as every driver allows.
struct alignas(64) Parameters {
  char bytes[4096];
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
  const abi::hopper::Config config{.blocks = word_after(source, "(kThreads, ") == "2)" ? 2U : 1U};
  return fmt::format(R"(
extern "C" const char emulated_architecture[] = "{}";
extern "C" const int emulated_registers = {};
extern "C" const auto emulated_kernel = heddle::emulator::describe<{}::heddle_{}>();
)",
                     architecture, config.entry_registers(), word_after(source, "// namespace "),
                     word_after(source, " heddle_"));
}

}  // namespace

int builtins_version() {
  static const int version = [] {
    std::string text;
    for (const char* file : {"lanes.hpp", "entry.cuh", "amd/builtins.cuh", "nvidia/builtins.cuh"})
      text += read_file(std::filesystem::path{HEDDLE_ROOT "/tests/emulator"} / file);
    return static_cast<int>(std::hash<std::string>{}(text) % 100'000);
  }();
  return version;
}

int launch(const Function& function, Grid grid, const char* argument, Stream* stream) {
  const std::scoped_lock lock{loading};
  if (function.device != this_thread().device) return kInvalidDevice;
  const bool nvidia = function.device == kHopper;
  const std::uint64_t size = std::uint64_t{grid.blocks} * (nvidia ? 2 : grid.threads);
  if (size == 0 || size >> 32 != 0 || grid.threads > 1024 ||
      grid.shared_bytes > kGpus.at(function.device).shared_bytes ||
      function.kernel.argument_bytes > sizeof(Parameters)) {
    return kInvalidValue;
  }
  const auto parameters = std::make_shared<Parameters>();
  std::memcpy(parameters->bytes, argument, function.kernel.argument_bytes);
  return Stream::enqueue(stream, [=, &kernel = function.kernel] {
    (nvidia ? run_on_nvidia : run_on_amd)(kernel, grid, parameters->bytes);
  });
}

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
  const std::string_view architecture = word_after(options[0], "arch=");
  const bool nvidia = architecture.starts_with("sm_");
  // As the real one does.
  if (architecture == "gfx950" && hip_version() < 70'000'000) std::abort();

  const TemporaryFolder folder;
  program->files["kernel.cpp"] += exports_of(program->files["kernel.cpp"], architecture);
  for (const auto& [path, text] : program->files) {
    create_directories((folder.path / path).parent_path());
    std::ofstream{folder.path / path} << (nvidia ? with_calls_for_assembly(text) : text);
  }
  // A misaligned vector would be slow or wrong on a GPU, so it traps.
  const int status = std::system(
      fmt::format(
          "cd '{}' && '{}' -std=c++20 -Og -w -shared -fPIC -nostdinc -fno-strict-aliasing "
          "-fno-gnu-unique -Wl,-Bsymbolic -fsanitize=alignment -fsanitize-undefined-trap-on-error "
          "-D__{}__ -I. -I'{}' -include tests/emulator/{}/builtins.cuh kernel.cpp -o code 2>log",
          folder.path.string(), HEDDLE_CXX, architecture, HEDDLE_ROOT, nvidia ? "nvidia" : "amd")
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
  const std::scoped_lock lock{loading};
  detail::cpu::Worker::wait_for_all();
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
                           this_thread().device,
                           *static_cast<const int*>(dlsym(module, "emulated_registers"))};
  return kOk;
}

int hipModuleLaunchKernel(Function* function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                          unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned shared_bytes,
                          Stream* stream, const char** arguments, void** extra) {
  if (extra != nullptr) return kInvalidValue;
  return launch(*function, {blocks, threads, shared_bytes}, arguments[0], stream);
}

}  // extern "C"

}  // namespace heddle::emulator
