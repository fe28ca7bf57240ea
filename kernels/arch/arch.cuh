#pragma once

// What both makers give under the same names: a thread's place, barriers, flags and conversions.

#ifdef __AMDGCN__
#include "kernels/arch/amd/flags.cuh"
#include "kernels/arch/amd/numeric.cuh"
#include "kernels/arch/amd/thread.cuh"
#else
#include "kernels/arch/nvidia/flags.cuh"
#include "kernels/arch/nvidia/numeric.cuh"
#include "kernels/arch/nvidia/thread.cuh"
#endif
