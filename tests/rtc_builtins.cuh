#pragma once

// What NVRTC and hipRTC give device code, for clang and clang-tidy with neither installed.

#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__ __attribute__((grid_constant))
#ifdef __AMDGCN__
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif

#pragma clang force_cuda_host_device begin

unsigned __cvta_generic_to_shared(const void* address);
