#pragma once

// What NVRTC gives device code, for clang-tidy, which reads that code with no CUDA installed.

#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__ __attribute__((grid_constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#pragma clang force_cuda_host_device begin

unsigned __cvta_generic_to_shared(const void* address);
