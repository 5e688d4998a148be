#include "tools/lamella/plan/Charts.h"

#include "tools/lamella/plan/Markup.h"

#include <cmath>

namespace lamella::cli {
namespace {

constexpr double kWidth = 640, kHeight = 300;
constexpr double kLeft = 76, kRight = kWidth - 20, kTop = 26, kBottom = kHeight - 42;

/// Maps values to a coordinate of the picture.
struct Scale {
  double operator()(double value) const {
    const double share =
        isLogarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
    return from + (to - from) * share;
  }

  double low, high, from, to;
  bool isLogarithmic = false;
};

/// Between powers of two, with some room around `values`.
Scale octaves(const std::vector<double> &values, double from, double to) {
  const auto [least, most] = std::ranges::minmax(values);
  return {std::exp2(std::floor(std::log2(least) - 0.25)), std::exp2(std::ceil(std::log2(most) + 0.25)), from,
          to,
          /*isLogarithmic=*/true};
}

class Chart {
public:
  Chart(Scale x, Scale y, const std::string &xTitle) : x(x), y(y) {
    text((kLeft + kRight) / 2, kHeight - 4, "middle", xTitle);
  }

  void xTick(double value, const std::string &label) { text(x(value), kBottom + 16, "middle", label); }
  void yTick(double value, const std::string &label) {
    line("grid", x.low, value, x.high, value);
    text(kLeft - 6, y(value) + 4, "end", label);
  }
  void line(const char *style, double x1, double y1, double x2, double y2) {
    body += filled(R"(<path class="{0}" d="M{1} {2}L{3} {4}"/>)", style, x(x1), y(y1), x(x2), y(y2));
  }
  /// At a place in the picture.
  void text(double left, double top, const char *anchor, const std::string &content) {
    body += filled(R"(<text x="{0}" y="{1}" text-anchor="{2}">{3}</text>)", left, top, anchor, content);
  }
  void mark(size_t kernel, const std::string &tip, const std::string &shapes) {
    body += filled("<a href=\"#k{0}\"><title>kernel {0}: {1}</title>{2}</a>\n", kernel, tip, shapes);
  }
  std::string svg() const {
    return filled(R"(<svg class="chart" viewBox="0 0 {0} {1}">{2}</svg>)", kWidth, kHeight, body);
  }

  const Scale x, y;

private:
  std::string body;
};

/// The least power of two that cuts `range` into at most `parts`.
int64_t stepFor(int64_t range, int64_t parts) {
  return int64_t(std::bit_ceil(uint64_t((range + parts - 1) / parts)));
}

/// Some of the powers of two on a scale, with their labels.
std::map<double, std::string> ticksOf(const Scale &scale) {
  const int first = std::ilogb(scale.low), last = std::ilogb(scale.high);
  std::map<double, std::string> ticks;
  for (int power = first; power <= last; power += int(stepFor(last - first, 10)))
    ticks[std::exp2(power)] = (power < 0 ? "1/" : "") + fixed(std::exp2(std::abs(power)), 0);
  return ticks;
}

} // namespace

std::string workspaceChart(const Explanation &explanation) {
  const PlanSummary &plan = explanation.plan;
  const int64_t count = std::ssize(plan.kernels), top = std::max<int64_t>(plan.workspaceBytes, 1);
  Chart chart({0, double(std::max<int64_t>(count, 1)), kLeft, kRight}, {0, double(top), kBottom, kTop},
              "kernel");
  for (int64_t bytes = 0; bytes <= top; bytes += stepFor(top, 6))
    chart.yTick(double(bytes), byteCount(bytes));
  for (int64_t k = 0; k < count; k += stepFor(count, 16))
    chart.xTick(double(k) + 0.5, std::to_string(k));
  for (auto [k, kernel] : llvm::enumerate(plan.kernels)) {
    const double left = chart.x(double(k) + 0.05), width = chart.x(double(k) + 0.95) - left;
    auto bar = [&](int64_t low, int64_t high, const std::string &colour) {
      return filled(R"(<rect x="{0}" y="{1}" width="{2}" height="{3}" fill="{4}"/>)", left,
                    chart.y(double(high)), width, chart.y(double(low)) - chart.y(double(high)), colour);
    };
    const int64_t scratch = explanation.threads * kernel.scratchBytes;
    chart.mark(k, byteCount(kernel.liveBytes) + " of tensors and " + byteCount(scratch) + " of scratch",
               bar(0, kernel.liveBytes, "#7aa7d9") +
                   bar(kernel.liveBytes, kernel.liveBytes + scratch, "#c3c8cf"));
  }
  chart.line("limit", 0, double(top), chart.x.high, double(top));
  chart.text(kRight, kTop - 6, "end", "allocated: " + byteCount(plan.workspaceBytes));
  return chart.svg();
}

std::string rooflineChart(const PlanSummary &plan, const Profile &profile) {
  constexpr double kGiga = 1e9;
  const Palette palette(plan);
  const double peak = profile.roofline.flopsPerSecond / kGiga;
  const std::array roofs{*profile.roofline.bytesPerSecond.begin(), *profile.roofline.bytesPerSecond.rbegin()};

  // Operations a byte and GFLOP/s, of the kernels that have both, and then of the roofs' corners.
  std::vector<size_t> shown;
  std::vector<double> intensities, speeds;
  for (auto [k, kernel, seconds] : llvm::enumerate(plan.kernels, profile.kernelSeconds)) {
    if (kernel.flops <= 0 || kernel.bytes <= 0 || seconds <= 0)
      continue;
    shown.push_back(k);
    intensities.push_back(kernel.flops / kernel.bytes);
    speeds.push_back(kernel.flops / seconds / kGiga);
  }
  for (auto [bytes, rate] : roofs)
    intensities.push_back(peak * kGiga / rate);
  speeds.insert(speeds.end(), {peak, peak / 4});

  Chart chart(octaves(intensities, kLeft, kRight), octaves(speeds, kBottom, kTop), "operations a byte");
  for (const auto &[value, label] : ticksOf(chart.x))
    chart.xTick(value, label);
  for (const auto &[value, label] : ticksOf(chart.y))
    chart.yTick(value, label);
  chart.text(kLeft - 6, kTop - 14, "end", "GFLOP/s");

  for (auto [bytes, rate] : roofs) {
    const double slope = rate / kGiga, start = std::max(chart.x.low, chart.y.low / slope);
    chart.line("roof", start, start * slope, peak / slope, peak);
    chart.line("roof", peak / slope, peak, chart.x.high, peak);
    chart.text(chart.x(peak / slope), chart.y(peak) - 6, "middle", byteCount(bytes));
  }

  const double longest = shown.empty() ? 0 : std::ranges::max(profile.kernelSeconds);
  for (auto [point, k] : llvm::enumerate(shown))
    chart.mark(k, filled("{0:F3} ms, {1:F0} GFLOP/s", 1e3 * profile.kernelSeconds[k], speeds[point]),
               filled(R"(<circle cx="{0}" cy="{1}" r="{2}" fill="{3}"/>)", chart.x(intensities[point]),
                      chart.y(speeds[point]), 2 + 7 * std::sqrt(profile.kernelSeconds[k] / longest),
                      palette.colourOf(plan.kernels[k])));
  return chart.svg();
}

} // namespace lamella::cli
