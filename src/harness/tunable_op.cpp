// GemmStridedBatchedTunableOp_Half_NN,nn_64_96_128_B_8_ld_64_128_64,Default,0.0071

#include <algorithm>

#include "core/error.hpp"
#include "harness/blas_call.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;
using Words = std::vector<std::string_view>;

constexpr std::string_view kOperatorMark = "TunableOp_";
constexpr std::string_view kSeparators = ",;\t\" ";  // A spreadsheet may have saved the file.

/// The operator and its parameters. PyTorch's own messages name operators too, but in
/// mid-line, or with the parameters in brackets.
std::string extract_tunable_op(std::string_view line) {
  if (line.find(kOperatorMark) == kNone) return {};
  Words fields = pieces(line, kSeparators);
  const std::string_view name = fields[0];
  if (name.find(kOperatorMark) == kNone || name.find('(') != kNone) return {};
  fields.resize(2);
  return fmt::format("{},{}", name, fields[1]);
}

/// The names of narrow floats have underscores of their own: Float8_e4m3fn, Float4_e2m1fn_x2.
std::vector<std::string> types_in(const Words& words) {
  std::vector<std::string> types;
  for (const std::string_view word : words) {
    if (!types.empty() && (word.starts_with('e') || word == "x2")) {
      types.back() += fmt::format("_{}", word);
    } else {
      types.emplace_back(word);
    }
  }
  for (std::string& type : types) type = Field{"the type", type}.any_type();
  return types;
}

/// Takes the words of the parameters in turn.
class Parameters {
 public:
  explicit Parameters(std::string_view text) : words_(pieces(text, "_")) {}

  Field next(std::string_view name) {
    if (next_ == words_.size()) refuse("{} is missing", name);
    return {name, words_[next_++]};
  }
  bool skip(std::string_view label) {
    const bool found = next_ < words_.size() && words_[next_] == label;
    if (found) ++next_;
    return found;
  }
  void expect_end() const {
    if (next_ < words_.size()) refuse("'{}' is not a parameter", words_[next_]);
  }

 private:
  Words words_;
  std::size_t next_ = 0;
};

BlasCall parse_tunable_op(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(','));
  Words words = pieces(name.substr(name.find(kOperatorMark) + kOperatorMark.size()), "_");
  if (words.size() < 2) refuse("'{}' lacks its type or its transposes", name);
  words.pop_back();
  const std::vector<std::string> types = types_in(words);

  Parameters parameters{text.substr(name.size() + 1)};
  const std::string_view transposes = parameters.next("the second field").text;
  if (transposes.size() != 2)
    refuse("the second field starts with '{}', not with transposes such as tn_", transposes);
  BlasCall call{
      .a = {types.front(), order_under({"transa", transposes.substr(0, 1)})},
      .b = {types[types.size() == 3 ? 1 : 0], order_under({"transb", transposes.substr(1)})},
      .d = {types.back()}};
  call.m = parameters.next("m").extent();
  call.n = parameters.next("n").extent();
  call.k = parameters.next("k").extent();
  if (parameters.skip("B") || name.find("Batched") != kNone)
    call.batch = parameters.next("the batch").extent();
  if (parameters.skip("ld")) {
    call.a.leading = parameters.next("lda").whole();
    call.b.leading = parameters.next("ldb").whole();
    call.d.leading = parameters.next("ldc").whole();
  }

  if (name.starts_with("Scaled")) {
    const bool by_row = parameters.skip("rw") && parameters.next("rw").whole() != 0;
    call.epilogue.emplace_back(by_row ? "scale_row" : "scale_tensor");
    if (parameters.skip("bias") && !parameters.skip("None")) call.epilogue.emplace_back("bias");
  } else {
    parameters.expect_end();
    if (name.starts_with("GemmAndBias")) call.epilogue.emplace_back("bias");
  }
  return call;
}

}  // namespace

const LogFormat kTunableOp{extract_tunable_op, parse_tunable_op};

}  // namespace heddle::harness
