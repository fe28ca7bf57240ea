#include "gpu/mail.hpp"

#include <algorithm>
#include <array>

#include "core/waiting.hpp"

namespace heddle::detail::gpu {
namespace {

struct MailPage {
  abi::u32 alarm;  // Only the first page's is used.
  std::array<abi::Report, 4096> reports;
};

}  // namespace

void Mail::open() {
  if (alarm_ == nullptr) add_page();
}

void Mail::add_page() {
  auto* const page = new (driver_.allocate_pinned(sizeof(MailPage))) MailPage{};
  const std::scoped_lock lock{mutex_};
  if (alarm_ == nullptr) alarm_ = &page->alarm;
  unused_ = page->reports;
}

Mail::Box& Mail::box_for(StreamHandle stream) {
  const std::optional<Capture> capture = driver_.capture_of(stream);
  for (;; add_page()) {
    std::unique_lock lock{mutex_};
    if (Box* const own = capture ? find(capture->id) : nullptr) return *own;
    if (!capture && streams_.contains(stream)) return *streams_.at(stream).box;
    Box* const box = spare_box();
    if (box == nullptr) continue;

    const auto life = std::make_shared<int>();
    if (capture) {
      *box = {box->address, kAnyStream, capture->id, life};
      lock.unlock();
      driver_.attach(capture->graph, life);
    } else {
      *box = {box->address, ++last_reader_, {}, life};
      streams_[stream] = {box, life};
    }
    return *box;
  }
}

Mail::Box* Mail::box_of(std::uint64_t capture) {
  const std::scoped_lock lock{mutex_};
  return find(capture);
}

void Mail::close(StreamHandle stream) {
  if (alarm_ == nullptr) return;
  driver_.refuse_if_forked();
  std::unique_lock lock{mutex_};
  const auto closed = streams_.extract(stream);
  if (!closed) return;
  errors_.erase(closed.mapped().box->reader);
  lock.unlock();
  driver_.call_host([life = closed.mapped().life] {}, stream);
}

std::exception_ptr Mail::take(StreamHandle stream) {
  abi::u32* const alarm = alarm_;
  if (alarm == nullptr) return {};
  driver_.refuse_if_forked();  // A child has no pinned memory.
  if (load_flag(alarm) == 0 && !alert_) return {};

  const std::scoped_lock lock{mutex_};
  empty_boxes();
  auto error =
      errors_.extract(streams_.contains(stream) ? streams_.at(stream).box->reader : kAnyStream);
  if (!error) error = errors_.extract(kAnyStream);
  alert_ = !errors_.empty();
  return error ? error.mapped() : nullptr;
}

void Mail::post(const Box& box, const std::exception_ptr& error) {
  const std::scoped_lock lock{mutex_};
  empty_boxes();
  deliver(box.reader, error);
}

void Mail::hand_over(Box& box, Reader reader) {
  const std::scoped_lock lock{mutex_};
  empty_boxes();
  box.reader = reader;
}

Mail::Box* Mail::find(std::uint64_t capture) {
  const auto box = std::ranges::find(boxes_, std::optional{capture}, &Box::capture);
  return box != boxes_.end() ? &*box : nullptr;
}

Mail::Box* Mail::spare_box() {
  const auto spent = std::ranges::find_if(boxes_, [](const Box& it) { return it.life.expired(); });
  if (spent != boxes_.end()) {
    empty_boxes();
    return &*spent;
  }
  if (unused_.empty()) return nullptr;
  boxes_.push_back({{unused_.data(), alarm_}});
  unused_ = unused_.subspan(1);
  return &boxes_.back();
}

void Mail::empty_boxes() {
  if (load_flag(alarm_) == 0) return;
  alert_ = true;
  std::atomic_ref{*alarm_}.exchange(0);  // Before the search, as a kernel sets it after its box.
  for (const Box& box : boxes_) {
    abi::Report& report = *box.address.report;
    if (load_flag(&report.missing) == 0) continue;
    deliver(box.reader, std::make_exception_ptr(missing_chunks(report)));
    std::atomic_ref{report.missing} = 0;
  }
}

/// A reader gets its first error, and one that is gone gets none.
void Mail::deliver(Reader reader, const std::exception_ptr& error) {
  const auto is_reader = [&](const auto& it) { return it.second.box->reader == reader; };
  if (reader != kAnyStream && std::ranges::none_of(streams_, is_reader)) return;
  errors_.try_emplace(reader, error);
  alert_ = true;
}

}  // namespace heddle::detail::gpu
