#pragma once

#include "heddle/config.hpp"
#include "heddle/device.hpp"
#include "heddle/epilogue.hpp"
#include "heddle/error.hpp"
#include "heddle/gemm.hpp"
#include "heddle/graph.hpp"
#include "heddle/signals.hpp"
#include "heddle/stream.hpp"
#include "heddle/timer.hpp"
#include "heddle/type.hpp"
#include "heddle/view.hpp"
#include "heddle/workspace.hpp"
