#include <gtest/gtest.h>
#include <re2/re2.h>

#include <functional>
#include <random>
#include <set>

#include "base/encoding.h"
#include "base/file_tree.h"
#include "base/path.h"
#include "base/phrases.h"
#include "base/text.h"
#include "builders.h"
#include "logs/pattern.h"
#include "logs/scanner.h"
#include "rules/symptoms/inferences.h"
#include "rules/symptoms/situations.h"

namespace gpuwhy {
namespace {

TEST(Pattern, KeysAreWhatEveryMatchHolds) {
  EXPECT_EQ(keys_of(R"(No kernel-images? (is|are) (?P<x>ab\d)..c\.d)"),
            (KeyChoices{{"nokernelimage"}, {"is", "are"}, {"ab"}, {"cd"}}));
  EXPECT_EQ(keys_of(R"((one)?two[a(]<x:number>3{2}(a|\d)\x27)"), (KeyChoices{{"two"}}));
}

TEST(Pattern, TheQuickTestAsksForTheWordsOfOneAlternative) {
  const std::string_view pattern = R"((gpu lost|card (is|was) gone)( again)? at step \d+)";
  EXPECT_TRUE(may_match(pattern, ShortText("Card was\ngone at step 4")));
  EXPECT_FALSE(may_match(pattern, ShortText("The card was lost at step 4")));
  EXPECT_FALSE(may_match(pattern, ShortText("GPU lost again")));
}

TEST(Pattern, TheQuickTestPassesEveryMatch) {
  const std::string samples = replace_all(fixture("logs/general.tsv"), "\\n", "\n");
  for (const std::string_view pattern : all_patterns()) {
    std::string match;
    const RE2 expression("(" + as_regular_expression(pattern) + ")", RE2::Latin1);
    if (RE2::PartialMatch(samples, expression, &match)) {
      EXPECT_TRUE(may_match(pattern, ShortText(match))) << pattern;
    }
  }
}

TEST(Catalogue, EverySignCompilesAndEveryFixHasAStep) {
  for (const Clue* clue : clues()) {
    for (const std::vector<std::string>& signs : {clue->signs, clue->loose_signs}) {
      for (const std::string& sign : signs) {
        const RE2 expression(as_regular_expression(sign), RE2::Latin1);
        EXPECT_TRUE(expression.ok() && !RE2::PartialMatch("", expression)) << sign;
      }
    }
    for (const Suspect& suspect : clue->suspects) {
      for (const FixTemplate& fix : suspect.fixes) EXPECT_FALSE(fix.steps.empty()) << clue->name;
    }
  }
}

TEST(Catalogue, TheIndexHasTheSignsThatTheParserReads) {
  const std::vector<std::string_view> patterns = all_patterns();
  const std::multiset<std::string> indexed(patterns.begin(), patterns.end());
  std::multiset<std::string> parsed;
  for (const Clue* clue : clues()) {
    parsed.insert(clue->signs.begin(), clue->signs.end());
    parsed.insert(clue->loose_signs.begin(), clue->loose_signs.end());
  }
  EXPECT_EQ(indexed, parsed);
}

TEST(Catalogue, TheIndexHasTheConditionsOfEverySituation) {
  std::vector<std::string> indexed;
  std::vector<std::string> parsed;
  for_each_situation([&](std::string_view condition) { return indexed.emplace_back(condition).empty(); }, {});
  for (const Clue* clue : clues()) parsed.insert(parsed.end(), clue->when.begin(), clue->when.end());
  EXPECT_EQ(indexed, parsed);
}

TEST(Catalogue, ASituationIsNeverSureAndBuildsOnlyOnEarlierOnes) {
  std::set<std::string, std::less<>> later;
  std::vector<const Clue*> situations = clues();
  std::erase_if(situations, std::not_fn(&Clue::is_situation));
  for (const Clue* clue : situations) later.insert(clue->name);
  for (const Clue* clue : situations) {
    for (const Suspect& suspect : clue->suspects) EXPECT_LT(suspect.weight, 80) << clue->name;
    const std::string terms = replace_all(replace_all(join(clue->when, " "), "|", " "), "!", "");
    for (const std::string_view term : words_of(terms)) EXPECT_FALSE(later.contains(term)) << clue->name;
    later.erase(clue->name);
  }
}

TEST(Catalogue, NoTwoSymptomsHaveOneSign) {
  std::set<std::string> signs;
  for (const Clue* clue : clues()) {
    if (!clue->is_symptom() || clue->is_situation()) continue;
    for (const std::string& sign : clue->signs) EXPECT_TRUE(signs.insert(sign).second) << sign;
  }
}

TEST(Catalogue, NoTwoCluesHaveOneName) {
  std::set<std::string> names;
  for (const Clue* clue : clues()) EXPECT_TRUE(names.insert(clue->name).second) << clue->name;
}

TEST(Catalogue, EverySymptomHasASample) {
  std::set<const Clue*> seen;
  for (const std::string& path : list_files(*open_disk_tree(), FIXTURES "/logs").files) {
    const std::string table = fixture("logs/" + std::string(file_name(path)));
    for (const std::string_view row : split(trim(table), '\n')) {
      Account account = take_account(scan_text(replace_all(split(row, '\t').back(), "\\n", "\n")));
      choose_gpu(account);
      derive_facts(account);
      note_situations(account);
      for (const Sighting& sighting : account.sightings) seen.insert(sighting.clue);
    }
  }
  for (const Clue* clue : clues()) EXPECT_TRUE(!clue->is_symptom() || seen.contains(clue)) << clue->name;
}

TEST(Scanner, FindsAMessageAcrossTheEndOfABlock) {
  constexpr size_t block_size = 96 << 10;
  for (size_t before = block_size - 60; before < block_size + 5; before += 7) {
    std::vector<Sighting> found =
        scan_text(std::string(before, '.') + " a driver is a\nstub library " + std::string(block_size, '.'));
    std::erase_if(found, [](const Sighting& any) { return any.is_loose; });
    ASSERT_EQ(found.size(), 1U) << before;
    EXPECT_EQ(found.front().line.number, 1U);
  }
}

TEST(KeyFinder, FindsWhatAPlainSearchDoes) {
  std::mt19937 random(3);
  const auto letters = [&](size_t count) {
    std::string text(count, ' ');
    for (char& c : text) c = static_cast<char>('a' + random() % 4);
    return text;
  };
  std::vector<std::string> keys(300);
  for (std::string& key : keys) key = letters(1 + random() % 9);
  KeyFinder finder(keys);
  for (int round = 0; round < 50; ++round) {
    const std::string text = letters(random() % 5000);
    finder.find_in(text);
    for (size_t key = 0; key < keys.size(); ++key)
      ASSERT_EQ(finder.slices_at(finder.place_of(key)) != 0, contains(text, keys[key])) << keys[key];
  }
}

TEST(TextDecoder, PiecesMayEndInsideACharacter) {
  const std::string saved(
      "\xFF\xFE"
      "a\0b\0c\0"
      "\x3D\xD8\x00\xDE"
      "d\0",
      14);
  for (size_t cut = 8; cut < saved.size(); ++cut) {
    TextDecoder decoder;
    std::string text;
    decoder.decode_more(saved.substr(0, cut), text);
    decoder.decode_more(saved.substr(cut), text);
    EXPECT_EQ(text, "abc😀d");
  }
}

}  // namespace
}  // namespace gpuwhy
