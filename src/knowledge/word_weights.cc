#include "knowledge/word_weights.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "knowledge/catalogue.h"
#include "knowledge/table.h"

namespace gpuwhy {
namespace {

// The rows are sorted, so few of them are ever read. Empty if it has none.
std::string_view weights_of(std::string_view feature, std::string_view rows) {
  while (!rows.empty()) {
    const size_t start = rows.substr(0, rows.size() / 2).rfind('\n') + 1;
    const size_t tab = rows.find('\t', start);
    const size_t end = rows.find('\n', tab);
    const std::string_view found = rows.substr(start, tab - start);
    if (found == feature) return rows.substr(tab + 1, end - tab - 1);
    rows = feature < found ? rows.substr(0, start) : rows.substr(end + 1);
  }
  return {};
}

}  // namespace

double share_of_each(const TextFeatures& features) {
  return 1 / std::sqrt(static_cast<double>(std::max<size_t>(features.size(), 1)));
}

std::map<Cause, double> odds_from_words(const TextFeatures& features) {
  const std::string_view table = embedded_table("word_weights");
  const size_t heading = table.find('\n');
  const std::vector<std::string_view> ids = words_of(table.substr(0, heading));
  std::vector<int> sums(ids.size());
  for (const std::string& feature : features) {
    for (const std::string_view pair : words_of(weights_of(feature, table.substr(heading + 1)))) {
      const size_t sign = pair.find_first_of("+-");
      const auto steps = static_cast<int>(parse_decimal(pair.substr(sign + 1)).value());
      sums.at(parse_decimal(pair.substr(0, sign)).value()) += pair[sign] == '+' ? steps : -steps;
    }
  }
  std::map<Cause, double> odds;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (const std::optional<Cause> cause = find_cause(ids[index]))
      odds[*cause] = odds_at_first + sums[index] / word_weight_steps * share_of_each(features);
  }
  return odds;
}

}  // namespace gpuwhy
