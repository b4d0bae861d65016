// learn TABLE...: prints data/word_weights.txt, from tables whose first column has a report's causes, and
// whose last has its text. It fits one logistic regression for each cause, by dual averaging (Xiao, 2010),
// which leaves most weights at zero.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>
#include <span>

#include "base/format.h"
#include "base/parallel.h"
#include "base/text.h"
#include "rules/symptoms/inferences.h"
#include "rules/symptoms/situations.h"
#include "rules/symptoms/text_features.h"

namespace gpuwhy {
namespace {

constexpr int passes = 12, fewest_of_a_feature = 6, fewest_of_a_cause = 25, lightest_kept = 2;
constexpr double step = 0.8, first_square = 0.05, least_pull = 1.5;
constexpr double made_up_counts = 1, retold_counts = 3, test_counts = 1, harmless_counts = 3;

struct Report {
  std::string text;
  std::vector<Cause> causes;  // any of them is right
  double counts = 1;
  TextFeatures features;
};

// A bug in the user's own use of the GPU is one class, and all that is no trouble with the GPU another.
Cause cause_labelled(std::string_view label) {
  if (label == "none") return own_bug;
  if (label == "-") return harmless;
  if (const std::optional<Cause> cause = find_cause(label)) return *cause;
  throw std::runtime_error("no such cause: " + std::string(label));
}

Report report_in(std::string_view row) {
  const std::vector<std::string_view> cells = split(row, '\t');
  Report report{.text = replace_all(cells.back(), "\\n", "\n"), .counts = test_counts};
  // Only where a test's cause is no more than possible do the weights decide.
  if (cells.at(1) == "possible") report.counts = retold_counts;
  if (cells.size() == 3) report.counts = cells[1] == "-" ? made_up_counts : retold_counts;
  for (const std::string_view label : split(cells.front(), '|'))
    report.causes.push_back(cause_labelled(label));
  // They are few, and a false alarm is worse than no guess.
  if (holds(report.causes, harmless)) report.counts = harmless_counts;
  return report;
}

std::vector<Report> read_reports(std::span<char*> paths) {
  std::vector<Report> reports;
  for (const char* path : paths) {
    std::ifstream table(path);
    std::string row;
    if (!std::getline(table, row)) throw std::runtime_error("cannot read " + std::string(path));
    while (std::getline(table, row)) reports.push_back(report_in(row));
  }
  parallel_for(reports.size(), [&](size_t index) {
    Report& report = reports[index];
    Account account = take_account(scan_text(report.text));
    choose_gpu(account);
    derive_facts(account);
    note_situations(account);
    report.features = features_of(account, weigh_causes(account, {}, {}));
  });
  return reports;
}

class Model {
 public:
  explicit Model(const std::vector<Report>& reports) {
    std::map<std::string_view, int> features;
    std::map<Cause, int> causes;
    for (const Report& report : reports) {
      for (const std::string& feature : report.features) ++features[feature];
      for (const Cause cause : report.causes) ++causes[cause];
    }
    for (const auto& [cause, count] : causes) {
      if (count >= fewest_of_a_cause) causes_.push_back(cause);
    }
    for (const auto& [feature, count] : features) {
      if (count >= fewest_of_a_feature) rows_[feature].resize(causes_.size());
    }
  }

  // Half its features are left out, so that no one word comes to decide.
  void learn_from(const Report& report, std::mt19937& random) {
    const double share = 2 * share_of_each(report.features);
    std::vector<Row*> present;
    for (const std::string& feature : report.features) {
      const auto row = rows_.find(feature);
      if (row != rows_.end() && random() % 2 == 0) present.push_back(&row->second);
    }
    for (size_t index = 0; index < causes_.size(); ++index) {
      double odds = odds_at_first;
      for (const Row* row : present) odds += (*row)[index].value * share;
      const double miss = (holds(report.causes, causes_[index]) ? 1 : 0) - 1 / (1 + std::exp(-odds));
      for (Row* row : present) (*row)[index].pull_by(miss * share * report.counts);
    }
  }

  void print() const {
    for (const Cause cause : causes_) std::cout << name_of(cause) << (cause == causes_.back() ? '\n' : ' ');
    for (const auto& [feature, row] : rows_) {
      std::string cell;
      for (size_t index = 0; index < row.size(); ++index) {
        const long steps = std::lround(row[index].value * word_weight_steps);
        if (std::abs(steps) >= lightest_kept)
          cell += formatted(" {}{}{}", index, steps > 0 ? "+" : "", steps);
      }
      if (!cell.empty()) std::cout << feature << '\t' << trim(cell) << '\n';
    }
  }

 private:
  struct Weight {
    double value = 0;
    double pulls = 0;
    double squares = first_square;

    void pull_by(double pull) {
      pulls += pull;
      squares += pull * pull;
      value = std::copysign(std::max(std::abs(pulls) - least_pull, 0.0), pulls) * step / std::sqrt(squares);
    }
  };
  using Row = std::vector<Weight>;  // by cause

  std::vector<Cause> causes_;
  std::map<std::string_view, Row> rows_;
};

void learn(std::span<char*> paths) {
  const std::vector<Report> reports = read_reports(paths);
  Model model(reports);
  std::vector<size_t> order(reports.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  for (int pass = 0; pass < passes; ++pass) {
    std::ranges::shuffle(order, random);
    for (const size_t index : order) model.learn_from(reports[index], random);
  }
  model.print();
}

}  // namespace
}  // namespace gpuwhy

int main(int count, char** words) try {
  gpuwhy::learn(std::span(words, static_cast<size_t>(count)).subspan(1));
} catch (const std::exception& error) {
  std::cerr << "learn: " << error.what() << '\n';
  return 1;
}
