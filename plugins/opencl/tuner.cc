#include "plugins/opencl/tuner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "plugins/opencl/kernel.h"
#include "plugins/opencl/stream.h"

namespace quern::opencl {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// A variant must beat an earlier one by this factor, so that noise does not unseat the default.
constexpr double kMargin = 0.98;

using Contents = std::vector<uint16_t>;  // Of a buffer, padded to a whole float.

// Noise that is of a moderate size whether it is read as float32 or as float16.
Contents Noise(size_t bytes, size_t seed) {
  Contents noise(RoundUp(bytes, sizeof(float)) / sizeof(uint16_t));
  std::minstd_rand random(seed + 1);
  for (uint16_t& word : noise) word = 0x3E00 | ((random() >> 8) & 0x81FF);
  return noise;
}

float Element(const Contents& contents, size_t index, Type type) {
  if (type == Type::kFloat32) {
    return std::bit_cast<float>(contents[2 * index] | uint32_t{contents[2 * index + 1]} << 16);
  }
  // Moved into a float's fields, a half differs only in the bias of its exponent.
  const uint32_t half = contents[index];
  return 0x1p112f * std::bit_cast<float>((half & 0x8000) << 16 | (half & 0x7FFF) << 13);
}

bool Agree(const Contents& expected, const Contents& actual, Type type, float tolerance) {
  if (expected == actual) return true;
  if (type != Type::kFloat32 && type != Type::kFloat16) return false;
  float largest = 0, error = 0;
  for (size_t i = 0; i < expected.size() * sizeof(uint16_t) / ElementSize(type); ++i) {
    const float a = Element(expected, i, type), b = Element(actual, i, type);
    if (a == b || (std::isnan(a) && std::isnan(b))) {
      if (std::isfinite(a)) largest = std::max(largest, std::abs(a));
      continue;
    }
    if (!std::isfinite(a) || !std::isfinite(b)) return false;
    largest = std::max(largest, std::abs(a));
    error = std::max(error, std::abs(a - b));
  }
  return error <= tolerance * largest;
}

// Runs the variants of one step, on the real weights and made-up activations.
class Bench {
 public:
  Bench(const Context& context, Constants& constants, QueueStream& stream, Type result_type)
      : context_(context), constants_(constants), stream_(stream), result_type_(result_type) {}

  // The time of a run in microseconds. The first variant that runs says what the results must be.
  StatusOr<double> Try(const Candidate& candidate, double best_us) {
    QUERN_TRY(candidate.dispatches.status());
    QUERN_TRY(SetUp(candidate));
    QUERN_ASSIGN(double time_us, Time(*candidate.dispatches, 1));
    QUERN_TRY(CheckResults(candidate));
    // The first run warms caches and drivers up. A hopeless variant gets only one more.
    constexpr double kBudgetUs = 2000;
    QUERN_ASSIGN(time_us, Time(*candidate.dispatches, 1));
    if (time_us > 2 * best_us) return time_us;
    return Time(*candidate.dispatches, std::clamp<double>(kBudgetUs / (time_us + 1), 2, 20));
  }

 private:
  struct Memory {
    std::shared_ptr<const Buffer> buffer;
    size_t seed = 0;
    std::optional<Contents> expected = {};
  };

  Status SetUp(const Candidate& candidate) {
    // What the first variant lacks cannot be common to all, and would pile up.
    std::erase_if(memories_, [&](const auto& entry) { return !common_.contains(entry.first); });
    std::set<const Storage*> ready;
    kernels_.clear();
    for (size_t i = 0; i < candidate.launches.size(); ++i) {
      QUERN_ASSIGN(kernels_.emplace_back(),
                   (*candidate.dispatches)[i].kernel.NewObject(context_.cl()));
      const std::vector<Argument>& arguments = candidate.launches[i].arguments;
      for (size_t j = 0; j < arguments.size(); ++j) {
        const Storage* storage = StorageOf(arguments[j]);
        if (storage != nullptr && ready.insert(storage).second) {
          QUERN_TRY(Provide(*storage, std::holds_alternative<Writes>(arguments[j])));
        }
        QUERN_TRY(SetArgument(context_.cl(), kernels_.back().get(), j, arguments[j],
                              storage != nullptr ? memories_[storage].buffer->get() : nullptr));
      }
    }
    return OkStatus();
  }

  // What is written starts afresh, so that no variant passes on the results of another.
  Status Provide(const Storage& storage, bool written) {
    Memory& memory =
        memories_.try_emplace(&storage, Memory{nullptr, memories_.size()}).first->second;
    if (memory.buffer != nullptr && !written) return OkStatus();
    if (storage.kind == Storage::Kind::kConstant) {
      QUERN_ASSIGN(memory.buffer, constants_.Get(storage));
    } else {
      Contents contents = Noise(storage.bytes, memory.seed);
      if (storage.kind == Storage::Kind::kCounters) std::ranges::fill(contents, 0);
      QUERN_ASSIGN(Buffer buffer, context_.NewBuffer(storage.bytes, contents.data()));
      memory.buffer = std::make_shared<Buffer>(std::move(buffer));
    }
    return OkStatus();
  }

  Status CheckResults(const Candidate& candidate) {
    const bool is_first = common_.empty();
    const float tolerance = context_.settings().precision == "f32" ? 1e-3f : 2e-2f;
    for (const Launch& launch : candidate.launches) {
      for (const Argument& argument : launch.arguments) {
        const Storage* storage = StorageOf(argument);
        if (is_first && storage != nullptr) common_.insert(storage);
        if (!std::holds_alternative<Writes>(argument) || !common_.contains(storage)) continue;
        Memory& memory = memories_[storage];
        Contents contents(RoundUp(storage->bytes, sizeof(float)) / sizeof(uint16_t));
        QUERN_TRY(stream_.Read({memory.buffer->get(), 0}, contents.data(), storage->bytes));
        QUERN_TRY(stream_.Wait());
        if (!memory.expected) {
          memory.expected = std::move(contents);
        } else if (!Agree(*memory.expected, contents, result_type_, tolerance)) {
          return Error(QUERN_INTERNAL, "its results differ from the default variant's");
        }
      }
    }
    return OkStatus();
  }

  // The least time from the first kernel's start to the last one's end.
  StatusOr<double> Time(const std::vector<Dispatch>& dispatches, int runs) {
    const Driver& cl = context_.cl();
    std::vector<Event> events;
    for (size_t i = 0; i < runs * dispatches.size(); ++i) {
      const size_t launch = i % dispatches.size();
      cl_event event = nullptr;
      QUERN_TRY(dispatches[launch].Enqueue(cl, stream_.get(), kernels_[launch].get(), &event));
      events.emplace_back(cl, event);
    }
    QUERN_TRY(stream_.Wait());
    double least_us = kNever;
    for (size_t i = 0; i < events.size(); i += dispatches.size()) {
      QUERN_ASSIGN(const Interval first, IntervalOf(cl, events[i].get()));
      QUERN_ASSIGN(const Interval last, IntervalOf(cl, events[i + dispatches.size() - 1].get()));
      least_us = std::min(least_us, 1e-3 * (last.end_ns - first.start_ns));
    }
    return least_us;
  }

  const Context& context_;
  Constants& constants_;
  QueueStream& stream_;
  const Type result_type_;
  std::map<const Storage*, Memory> memories_;
  std::set<const Storage*> common_;
  std::vector<KernelObject> kernels_;
};

}  // namespace

Tuner::Tuner(const Context& context, ProgramCache& programs, Constants& constants)
    : context_(context),
      programs_(programs),
      constants_(constants),
      device_key_(absl::StrCat(context.device().Identity(),
                               context.settings().compiler_options.empty() ? "" : " | ",
                               context.settings().compiler_options)) {}

Status Tuner::Load() {
  const Settings& settings = context_.settings();
  if (settings.tuning_cache.empty()) return OkStatus();
  StatusOr<Winners> winners = ReadWinners(settings.tuning_cache, device_key_);
  if (winners.ok()) {
    winners_ = *std::move(winners);
  } else if (!settings.tune) {
    context_.host().Log(QUERN_LOG_WARNING, winners.status().message());
  }
  return settings.tune ? winners.status() : OkStatus();
}

StatusOr<Winners> Tuner::WinnersFor(const std::vector<Step>& steps) {
  const std::lock_guard lock(mutex_);
  Winners known;
  std::vector<const Step*> unknown;
  std::set<std::string_view> seen;
  for (const Step& step : steps) {
    if (step.tuning_key.empty() || !seen.insert(step.tuning_key).second) continue;
    const auto winner = winners_.find(step.tuning_key);
    if (winner != winners_.end() && std::ranges::count(step.variants, winner->second) > 0) {
      known.insert(*winner);
    } else if (context_.settings().tune && step.variants.size() > 1) {
      unknown.push_back(&step);
    }
  }
  if (unknown.empty()) return known;

  // A search that is cancelled keeps what it found, and the next goes on from there.
  Winners found;
  Status status = Tune(unknown, found);
  for (const auto& [key, variant] : found) known[key] = winners_[key] = variant;
  if (const std::string& path = context_.settings().tuning_cache; !path.empty() && !found.empty()) {
    status.Update(AddWinners(path, device_key_, found));
  }
  QUERN_TRY(status);
  return known;
}

Status Tuner::Tune(const std::vector<const Step*>& steps, Winners& found) {
  std::vector<std::vector<Candidate>> candidates(steps.size());
  std::vector<Candidate*> all;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (size_t variant = 0; variant < steps[i]->variants.size(); ++variant) {
      candidates[i].push_back(MakeCandidate(*steps[i], variant, ""));
    }
    for (Candidate& candidate : candidates[i]) all.push_back(&candidate);
  }
  QUERN_TRY(BuildCandidates(context_, programs_, all, /*trial=*/true));

  const Host& host = context_.host();
  QUERN_ASSIGN(Queue queue, context_.NewQueue(CL_QUEUE_PROFILING_ENABLE));
  QueueStream stream(context_, std::move(queue));
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = *steps[i];
    Bench bench(context_, constants_, stream, step.result_type);
    double best_us = kNever;
    std::optional<size_t> best;
    for (size_t variant = 0; variant < step.variants.size(); ++variant) {
      QUERN_TRY(host.Progress("tuning", i, steps.size()));
      const StatusOr<double> time_us = bench.Try(candidates[i][variant], best_us);
      const std::string name = absl::StrCat(step.tuning_key, " as ", step.variants[variant]);
      if (time_us.status().raw_code() == QUERN_DEVICE_LOST)
        return InContext(time_us.status(), name);
      if (!time_us.ok()) {
        const bool too_large = time_us.status().raw_code() == QUERN_UNSUPPORTED;
        host.Log(too_large ? QUERN_LOG_DEBUG : QUERN_LOG_WARNING, "rejected ", name, ": ",
                 time_us.status().message());
        continue;
      }
      host.Log(QUERN_LOG_DEBUG, name, " takes ", *time_us, " us");
      if (*time_us < kMargin * best_us) {
        best_us = *time_us;
        best = variant;
      }
    }
    if (!best) continue;
    found[step.tuning_key] = step.variants[*best];
    host.Log(QUERN_LOG_INFO, "tuned ", step.tuning_key, ": ", step.variants[*best], ", ", best_us,
             " us");
  }
  return host.Progress("tuning", steps.size(), steps.size());
}

}  // namespace quern::opencl
