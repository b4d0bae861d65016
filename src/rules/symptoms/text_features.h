// What a report is compared with labelled ones by.
#pragma once

#include "knowledge/word_weights.h"
#include "rules/symptoms/weighing.h"

namespace gpuwhy {

// Its words, the names of its facts, and what the catalogue makes of it.
TextFeatures features_of(const Account& account, const std::vector<Candidate>& chosen);

}  // namespace gpuwhy
