// hipblaslt-bench -m 3072 -n 96 -k 1024 --lda 1024 ... --transA T --a_type bf16_r ...
// ./rocblas-bench -f gemm_ex --transposeA T -m 3072 -n 96 -k 1024 ...

#include <algorithm>
#include <array>
#include <cctype>

#include "core/error.hpp"
#include "harness/blas_call.hpp"

namespace heddle::harness {
namespace {

constexpr std::string_view kProgramSuffix = "-bench ";
constexpr std::string_view kHipblaslt = "hipblaslt";

/// Whether rocBLAS's function is some other than gemm, gemm_ex, gemm_batched and so on.
bool is_other_function(std::string_view flags) {
  for (const std::string_view flag : {" -f ", " --function "}) {
    const std::size_t at = flags.find(flag);
    if (at == kNone) continue;
    const std::size_t start =
        std::min(flags.find_first_not_of(' ', at + flag.size()), flags.size());
    return flags.substr(start, flags.find_first_of(" _", start) - start) != "gemm";
  }
  return false;
}

bool has_a_size(std::string_view flags) {
  return std::ranges::any_of(std::array{"-m ", "-n ", "-k ", "--size"},
                             [&](const char* flag) { return flags.find(flag) != kNone; });
}

std::string extract_command(std::string_view line) {
  const std::size_t suffix = line.find(kProgramSuffix);
  if (suffix == kNone) return {};
  const std::size_t flags = line.find_first_not_of(" \t\\", suffix + kProgramSuffix.size());
  if (flags == kNone || line[flags] != '-' || !has_a_size(line.substr(suffix))) return {};
  for (const std::string_view program : {kHipblaslt, {"rocblas"}, {"hipblas"}}) {
    if (!line.substr(0, suffix).ends_with(program)) continue;
    if (program != kHipblaslt && is_other_function(line.substr(suffix))) return {};
    return std::string{line.substr(suffix - program.size())};
  }
  return {};
}

/// A flag that stands alone has an empty value.
NamedValues flags_in(std::string_view text) {
  NamedValues flags;
  std::string_view flag;
  for (const std::string_view word : pieces(text, " \t=\\")) {
    const bool is_flag =
        word.starts_with("--") || (word.size() == 2 && word[0] == '-' &&
                                   std::isalpha(static_cast<unsigned char>(word[1])) != 0);
    if (is_flag) {
      flags.by_name[word] = {};
    } else if (!flag.empty()) {
      flags.by_name[flag] = word;
    }
    flag = is_flag ? word : "";
  }
  return flags;
}

/// rocBLAS has been seen to log a leading dimension with no value.
std::optional<std::int64_t> whole_or_none(const std::optional<Field>& field) {
  if (!field || field->text.empty()) return {};
  return field->whole();
}

std::vector<std::string> epilogue_of(const NamedValues& flags) {
  std::vector<std::string> parts;
  if (const auto scale = flags.find({"--scaleA", "--scaleB"})) {
    // These once stood alone, for one scale each.
    const std::int64_t kind = whole_or_none(scale).value_or(1);
    if (kind > 0)
      parts.emplace_back(kind == 1 ? "scale_tensor" : kind == 2 ? "scale_row" : "scale_block");
  }
  if (flags.find({"--scaleAlpha_vector"})) parts.emplace_back("alpha_vector");
  if (flags.find({"--bias_vector"})) parts.emplace_back("bias");
  const std::string activation = flags.word({"--activation_type"});
  if (!activation.empty() && activation != "none")
    parts.push_back(activation == "swish" ? "silu" : activation);
  if (flags.find({"--use_e", "--lde"})) parts.emplace_back("aux");
  if (flags.find({"--gradient"})) parts.emplace_back("gradient");
  return parts;
}

BlasCall parse_command(std::string_view text) {
  if (text.find(kProgramSuffix) != text.rfind(kProgramSuffix))
    detail::refuse("it runs into another line of the log");
  const NamedValues flags = flags_in(text);
  const bool lt = text.starts_with(kHipblaslt);
  const std::string function = lt ? "" : flags.at({"-f", "--function"}).word();

  using Names = std::initializer_list<std::string_view>;
  const auto type = [&](Names names, const std::string& otherwise) {
    return flags.find(names) ? flags.at(names).any_type() : otherwise;
  };
  const auto order = [&](Names names) {
    return flags.find(names) ? order_under(flags.at(names)) : 'c';
  };
  const auto whole = [&](Names names) { return whole_or_none(flags.find(names)); };
  const std::string all = type({"-r", "--precision"}, lt ? "f16" : "f32");

  BlasCall call{.m = flags.at({"-m", "--sizem"}).extent(),
                .n = flags.at({"-n", "--sizen"}).extent(),
                .k = flags.at({"-k", "--sizek"}).extent(),
                .a = {type({"--a_type"}, all), order({"--transA", "--transposeA"}),
                      whole({"--lda"}), whole({"--stride_a"})},
                .b = {type({"--b_type"}, all), order({"--transB", "--transposeB"}),
                      whole({"--ldb"}), whole({"--stride_b"})},
                .d = {type({"--d_type", "--c_type"}, all), 'c', whole({"--ldd", "--ldc"}),
                      whole({"--stride_d", "--stride_c"})},
                .reads_c = flags.find({"--beta"}) && is_nonzero(flags.at({"--beta"})),
                .allows_tf32 = flags.word({"--compute_type"}) == "xf32_r" ||
                               flags.word({"--math_mode"}) == "1",
                .epilogue = epilogue_of(flags)};
  if (flags.find({"--batch_count", "--batch"}) && (lt || function.find("batched") != kNone))
    call.batch = flags.at({"--batch_count", "--batch"}).extent();
  if (flags.find({"--grouped_gemm"})) call.lacking["operation"] = "grouped_gemm";
  // No call broadcasts its D, so there the zeros stand for the defaults.
  if (call.d.stride == 0) {
    for (BlasMatrix* matrix : {&call.a, &call.b, &call.d}) {
      if (matrix->stride == 0) matrix->stride.reset();
    }
  }
  return call;
}

}  // namespace

const LogFormat kBenchLine{extract_command, parse_command};

}  // namespace heddle::harness
