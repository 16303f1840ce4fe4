#include "net/prometheus.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace calve::net {
namespace {

constexpr std::array kBounds = {0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, HUGE_VAL};
constexpr std::array kKinds = {"counter", "gauge", "histogram"};

std::string Line(std::string_view name, std::string_view suffix, const Properties& labels,
                 double value) {
  Strings pairs;
  for (const auto& [label, text] : labels) {
    std::string& pair = pairs.emplace_back(label + "=\"");
    for (const char c : text) {
      if (c == '\\' || c == '"' || c == '\n') pair += '\\';
      pair += c == '\n' ? 'n' : c;
    }
    pair += '"';
  }
  return Format("{}{}{} {}\n", name, suffix, pairs.empty() ? "" : "{" + Join(pairs, ",") + "}",
                value);
}

}  // namespace

void Prometheus::Record(const Metric& metric, const Properties& labels, double value) {
  const std::scoped_lock lock(mutex_);
  Series& series = families_.try_emplace(metric.name, metric).first->second.series[labels];
  series.value = metric.kind == Metric::kGauge ? value : series.value + value;
  if (metric.kind == Metric::kHistogram)
    ++series.counts_by_bound[*std::ranges::lower_bound(kBounds, value)];
}

ServerReply Prometheus::Reply() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const auto& [name, family] : families_) {
    text += Format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.metric.help,
                   kKinds.at(family.metric.kind));
    const bool is_histogram = family.metric.kind == Metric::kHistogram;
    for (auto [labels, series] : family.series) {
      text += Line(name, is_histogram ? "_sum" : "", labels, series.value);
      if (!is_histogram) continue;
      double count = 0;
      for (const double bound : kBounds) {
        count += static_cast<double>(series.counts_by_bound[bound]);
        const std::string le = std::isinf(bound) ? "+Inf" : Format("{}", bound);
        text += Line(name, "_bucket", Overlay(labels, {{"le", le}}), count);
      }
      text += Line(name, "_count", labels, count);
    }
  }
  return {.body = text, .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace calve::net
