#include "report/data_waits.hpp"

#include "data/feeding/feed.hpp"

namespace covey {

void DataWaits::started(const Progress& progress) {
  if (feed_ != nullptr) waited_before_ = feed_->seconds_waited();
  seconds_ = -progress.seconds;
}

// A long epoch should not have to end first.
void DataWaits::stepped(const Progress& progress, const Step& /*step*/) {
  constexpr double kLongWait = 30;
  if (feed_ == nullptr || has_told_) return;
  const double waited = feed_->seconds_waited() - waited_before_;
  if (waited > kLongWait) tell(waited, seconds_ + progress.seconds);
}

void DataWaits::epoch_ended(const Progress& /*progress*/, double seconds) {
  if (feed_ == nullptr) return;
  seconds_ += seconds;
  const double waited = group_.max(feed_->seconds_waited() - waited_before_);
  if (waited < 1) return;
  tell(waited, std::exchange(seconds_, 0));
  waited_before_ = feed_->seconds_waited();
}

void DataWaits::tell(double waited, double seconds) {
  constexpr double kLeastShare = 0.2;
  if (waited < kLeastShare * seconds) return;
  const char* remedy = feed_->manifest().kind == Manifest::Kind::spooled
                           ? "; the script reads it alone, so prefetch it or make it a Dataset"
                           : "; more workers=, more cores or cheaper transforms would help";
  log_.line("training waits for data {:.0f}% of the time{}", 100 * std::min(1.0, waited / seconds),
            std::exchange(has_told_, true) ? "" : remedy);
}

}  // namespace covey
