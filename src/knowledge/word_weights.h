// What each word and fact of a report says for each cause, as tools/learn.cc found it in labelled reports.
#pragma once

#include <map>
#include <set>
#include <string>

#include "knowledge/cause.h"

namespace gpuwhy {

using TextFeatures = std::set<std::string, std::less<>>;

// Of the table's weights, in a unit of log-odds.
inline constexpr double word_weight_steps = 4;
// Of any cause, before a word is read.
inline constexpr double odds_at_first = -4;

// So that a long text is no surer than a short one.
double share_of_each(const TextFeatures& features);

// For each cause that was learnt, the log-odds that an expert might put it first.
std::map<Cause, double> odds_from_words(const TextFeatures& features);

}  // namespace gpuwhy
