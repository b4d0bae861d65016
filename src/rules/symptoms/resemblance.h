// Where the catalogue finds no cause likely, causes are ranked by how like their reports the text is.
#pragma once

#include "rules/symptoms/weighing.h"

namespace gpuwhy {

// Reorders `chosen`, and may add guesses or drop what only prose is for.
void rank_by_resemblance(const Account& account, std::vector<Candidate>& chosen);

}  // namespace gpuwhy
