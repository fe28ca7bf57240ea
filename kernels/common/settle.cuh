#pragma once

// The small kernels that go with signals: one that ends a call which waits, and a stream's helper.

#include "kernels/common/signals.cuh"

namespace heddle::kernel {

/// An earlier report stays until the host has read it.
inline void post(const Mailbox& mailbox, Report report) {
  if (poll(&mailbox.report->missing) != 0) return;
  mailbox.report->first = report.first;
  mailbox.report->seconds = report.seconds;
  publish(&mailbox.report->missing, report.missing);
  publish(mailbox.alarm, 1);
}

/// Fills the missed chunks of every output with NaN.
inline Report spoil_missed(const SettleArguments& arguments) {
  const Chunking& chunks = arguments.signals.chunks;
  Report report{0, 0, arguments.seconds};
  for (u32 i = 0; i < chunks.count(); ++i) {
    const u32 chunk = (arguments.first_chunk + i) % chunks.count();
    if (arguments.signals.entries[chunk].missed == 0) continue;
    if (report.missing++ == 0) report.first = chunk;
#pragma unroll  // Parameters cannot be indexed.
    for (const Output& output : arguments.outputs)
      output.spoil(chunks, chunk, thread_index(), kSettleThreads);
  }
  return report;
}

/// One block. If chunks were missed, it tells the host, and then announces what was held back.
inline void settle(const SettleArguments& arguments) {
  const Signals& signals = arguments.signals;
  wait_for_previous_kernel();
  const bool missed = signals.ledger->missed != 0;
  sync_block();
  if (thread_index() == 0) *signals.ledger = {};
  if (!missed) return;

  const Report report = spoil_missed(arguments);
  if (thread_index() == 0) post(arguments.mailbox, report);
  fence_device();  // Every thread's NaNs, before another's flags.
  sync_block();
  for (u32 chunk = thread_index(); chunk < signals.chunks.count(); chunk += kSettleThreads) {
    if (signals.entries[chunk].stored != 0)
      publish(signals.announce.words + chunk, signals.announce.wanted());
    signals.entries[chunk] = {};
  }
}

/// One thread.
inline void help(const HelperArguments& arguments) {
  u64& deadline = Shared{0, 0}.as<u64>();
  deadline = 0;
  if (arguments.epoch != nullptr) ++*arguments.epoch;
  for (u32 chunk = arguments.first; chunk < arguments.end; ++chunk) {
    if (await_flag(arguments.flags, chunk, arguments.patience, deadline)) continue;
    post(arguments.mailbox, {1, chunk, arguments.seconds});
    for (u32 i = 0; i < arguments.waived; ++i)
      publish(arguments.flags.words + arguments.end + i, arguments.flags.wanted());
    return;
  }
}

}  // namespace heddle::kernel
