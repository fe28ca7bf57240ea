#include "parallel/substitution.hpp"

#include <map>

#include "core/error.hpp"
#include "core/term.hpp"

namespace heddle::detail {
namespace {

class Substitution {
 public:
  explicit Substitution(const Expr& total) : total_(total) {}

  Epilogue operator()(const Epilogue& given) {
    Epilogue epilogue;
    bool has_d = false;
    for (const Result& result : given) {
      Outcome outcome = outcome_of(result);
      if (!outcome.value) lacks("sums_of_a or sums_of_b");
      outcome.value = replaced(*outcome.value);
      has_d |= !outcome.target;
      epilogue.push_back(Access::make<Result>(std::make_shared<const Outcome>(std::move(outcome))));
    }
    if (!has_d) epilogue.emplace_back(total_);
    return epilogue;
  }

 private:
  [[noreturn]] static void lacks(const char* what) {
    fail(ErrorCode::unsupported, "the epilogue of gemm_reduce_scatter cannot have {}", what);
  }

  std::shared_ptr<const Term> replaced(const Term& term) {
    if (term.up) lacks("acc_up");
    if (term.op == Op::sum) return Access::state(total_);
    std::shared_ptr<const Term>& known = known_[&term];
    if (known) return known;
    Term copy = term;
    for (auto& operand : copy.operands) {
      if (operand) operand = replaced(*operand);
    }
    return known = std::make_shared<const Term>(std::move(copy));
  }

  Expr total_;
  std::map<const Term*, std::shared_ptr<const Term>> known_;
};

}  // namespace

Epilogue with_acc_replaced(const Epilogue& epilogue, const Expr& total) {
  return Substitution{total}(epilogue);
}

}  // namespace heddle::detail
