#include "logs/denial.h"

#include <re2/re2.h>

#include <algorithm>

namespace gpuwhy {

bool is_denied(std::string_view before, bool is_prose) {
  constexpr size_t reach = 72;
  // "no 'Xid 79'", "no black images", and "I no longer get the ...".
  static const RE2 of_quotation(R"((?i)\bno '[^'\n]{0,40}$)", RE2::Latin1);
  static const RE2 of_complaint(R"((?i) (no|no more|without) $)", RE2::Latin1);
  static const RE2 of_message(
      R"((?i)(\b(it|this|that)( is not|'s not| isn't| was not| wasn't)|)"
      R"(\b(i|we) (do not|don't|did not|didn't|no longer) (get|see|have))( (an?|the|any))( usual| old)? '?(nvml |cuda |failed to initialize nvml: )?$)",
      RE2::Latin1);
  before.remove_prefix(before.size() - std::min(before.size(), reach));
  return RE2::PartialMatch(before, of_quotation) ||
         RE2::PartialMatch(before, is_prose ? of_complaint : of_message);
}

}  // namespace gpuwhy
