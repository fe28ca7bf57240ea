#include "gpu/mail.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/signals.hpp"

namespace heddle::detail::gpu {
namespace {

struct MailPage {
  abi::u32 alarm;  // Only the first page's is used.
  std::array<abi::Report, 4096> reports;
};

bool is_full(const Mail::Box& box) {
  return box.thrown || load_flag(&box.address.report->missing) != 0;
}

std::exception_ptr empty_out(Mail::Box& box) {
  if (box.thrown) return std::exchange(box.thrown, nullptr);
  const abi::Report report = *box.address.report;
  std::atomic_ref{box.address.report->missing} = 0;
  return std::make_exception_ptr(missing_chunks(report));
}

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
  const std::shared_ptr<void> life = capture ? std::make_shared<int>() : nullptr;
  while (true) {
    std::unique_lock lock{mutex_};
    const auto own = std::ranges::find_if(boxes_, [&](const Box& it) {
      return capture ? it.capture == capture->id : !it.capture && it.reader == stream;
    });
    if (own != boxes_.end()) return *own;
    Box* const box = spare_box();
    if (box != nullptr)
      *box = capture ? Box{box->address, {}, {}, capture->id, life} : Box{box->address, {}, stream};
    lock.unlock();
    if (box == nullptr) {
      add_page();
    } else {
      if (capture) driver_.attach(capture->graph, life);
      return *box;
    }
  }
}

Mail::Box* Mail::spare_box() {
  const auto spent = std::ranges::find_if(
      boxes_, [](const Box& it) { return it.capture && it.graph.expired() && !is_full(it); });
  if (spent != boxes_.end()) return &*spent;
  if (unused_.empty()) return nullptr;
  boxes_.push_back({{unused_.data(), alarm_}});
  unused_ = unused_.subspan(1);
  return &boxes_.back();
}

void Mail::post(Box& box, std::exception_ptr thrown) {
  const std::scoped_lock lock{mutex_};
  if (!box.thrown) box.thrown = std::move(thrown);
  alert_ = true;
}

void Mail::redirect(std::uint64_t capture, StreamHandle stream) {
  if (alarm_ == nullptr) return;
  const std::scoped_lock lock{mutex_};
  const auto box = std::ranges::find(boxes_, std::optional{capture}, &Box::capture);
  if (box != boxes_.end()) box->reader = stream;
}

std::exception_ptr Mail::take(StreamHandle stream) {
  abi::u32* const alarm = alarm_;
  if (alarm == nullptr) return {};
  driver_.refuse_if_forked();  // A child has no pinned memory.
  if (load_flag(alarm) == 0 && !alert_) return {};

  const std::scoped_lock lock{mutex_};
  alert_ = true;
  std::atomic_ref{*alarm}.exchange(0);  // Before the search, as a kernel sets it after its box.
  const auto own = std::ranges::find_if(
      boxes_, [&](const Box& it) { return it.reader.value_or(stream) == stream && is_full(it); });
  std::exception_ptr error = own != boxes_.end() ? empty_out(*own) : nullptr;
  alert_ = std::ranges::any_of(boxes_, is_full);
  return error;
}

void Mail::discard(StreamHandle stream) {
  if (alarm_ == nullptr) return;
  driver_.refuse_if_forked();
  const std::scoped_lock lock{mutex_};
  for (Box& box : boxes_) {
    while (box.reader == stream && is_full(box)) empty_out(box);
  }
}

}  // namespace heddle::detail::gpu
