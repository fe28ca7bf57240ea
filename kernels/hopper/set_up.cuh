#pragma once

// What a block does before its warps take their roles.

#include "kernels/hopper/head_start.cuh"
#include "kernels/hopper/intake.cuh"
#include "kernels/hopper/loader.cuh"
#include "kernels/hopper/meeting.cuh"
#include "kernels/hopper/pipeline.cuh"
#include "kernels/hopper/relay.cuh"

namespace heddle::kernel::hopper {

template <Config C, class Epilogue>
void init_barriers(const Arguments& arguments) {
  Ring<C>::init();
  Baton<C>::init();
  if constexpr (HeadStart<C>::kPossible) HeadStart<C>::init();
  if constexpr (C.sharing.in_cluster) Meeting<C>::init(arguments.schedule.split.ways.value());
  if constexpr (C.staged.inputs > 0) Intake<C, Epilogue>::init();
  if constexpr (C.signalling.any()) Relay<C>::init();
  fence_barrier_init();
}

template <Config C>
void prefetch_maps(const Arguments& arguments, const TensorMap* maps) {
  constexpr u32 kMaps = C.staged.count() - 1;
  Panel<C.a>::prefetch_maps(arguments.a, arguments.schedule.m);
  Panel<C.b>::prefetch_maps(arguments.b, arguments.schedule.n);
  if (C.d().by_tma) prefetch_map(arguments.d_map);
  for (u32 i = 0; i != kMaps; ++i) prefetch_map(maps[i]);
}

/// Needs nothing from the previous kernel, so it overlaps that kernel's end. The producer waits
/// only for the barriers, and not for the head start, which takes most of a microsecond.
template <Config C, class Epilogue>
void set_up(const Arguments& arguments, const TensorMap* maps, const Signals* signals, u32 warp) {
  constexpr bool kInCluster = C.tile().cluster_size() > 1 || C.sharing.in_cluster;
  if (warp == 0) in_one_lane([&] { init_barriers<C, Epilogue>(arguments); });
  sync_block();
  if constexpr (kInCluster) arrive_at_cluster();
  if (warp == 2 && arguments.schedule.k > 0) {
    in_one_lane([&] { prefetch_maps<C>(arguments, maps); });
  } else if (warp >= 4 && HeadStart<C>::kPossible) {
    HeadStart<C>::take(arguments, signals, warp - 4);
  }
  if constexpr (kInCluster) wait_for_cluster();
}

}  // namespace heddle::kernel::hopper
