#pragma once

#include "heddle/epilogue.hpp"

namespace heddle::detail {

/// The epilogue with `total` in the place of `acc()`. It refuses one that needs A or B themselves.
Epilogue with_acc_replaced(const Epilogue& epilogue, const Expr& total);

}  // namespace heddle::detail
