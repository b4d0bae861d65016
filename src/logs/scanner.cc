// Text is taken in blocks that overlap. One quick pass finds which signs' fixed words a block holds, and only
// those signs are compiled and tried on it.
#include "logs/scanner.h"

#include <re2/re2.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/parallel.h"
#include "base/side_thread.h"
#include "base/text.h"
#include "logs/denial.h"
#include "logs/pattern.h"
#include "logs/plain_text.h"
#include "logs/sign_sieve.h"

namespace gpuwhy {
namespace {

constexpr size_t block_size = 96 << 10;
constexpr size_t blocks_at_once = 16;
constexpr size_t overlap = 2 << 10;
constexpr size_t most_values = 24;  // of one sign

std::shared_ptr<const RE2> compile(std::string_view pattern) {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  auto expression = std::make_shared<const RE2>(as_regular_expression(pattern), options);
  if (!expression->ok()) throw std::logic_error(expression->error() + " in " + std::string(pattern));
  return expression;
}

struct Sign {
  const Clue* clue = nullptr;
  std::string_view pattern;
  bool is_loose = false;
  bool is_telling = false;  // of a symptom, and with words that seldom stand anywhere else
  std::shared_ptr<const RE2> expression;
  std::vector<Sighting> sightings;
  uint64_t idle_blocks = 0;  // in which it was tried, since it last found something

  // A word such as "cuda" may be in every block of a long log. A sign that goes on finding nothing new in
  // them is tried on fewer and fewer.
  bool is_due(uint64_t block) const {
    constexpr uint64_t free_blocks = 8;
    if (clue->is_excuse || (is_telling && sightings.empty())) return true;
    const bool has_no_more_to_tell =
        sightings.size() == most_values ||
        (!sightings.empty() && sightings.front().values.empty() && !clue->keeps_match);
    if (has_no_more_to_tell) return false;
    return idle_blocks < free_blocks ||
           block % (uint64_t{1} << std::min<uint64_t>(idle_blocks - free_blocks, 10)) == 0;
  }

  const RE2& compiled() {
    if (!expression) expression = compile(pattern);
    return *expression;
  }
};

using Slices = KeyFinder::Slices;
using Span = std::pair<size_t, size_t>;

class BlockSearch {
 public:
  BlockSearch(const PlainText& plain, const std::string& source) : plain_(plain), source_(source) {}

  // Most stretches of a long log have nothing to excuse, so an excuse waits until another sign matches.
  void look_for_deferred() {
    for (const auto& [excuse, index] : std::exchange(deferred_, {})) find_all(*excuse, index);
  }

  // Says whether it found anything new.
  bool look_for(Sign& sign, size_t index) {
    if (sign.clue->is_excuse) {
      deferred_.emplace_back(&sign, index);
      return false;
    }
    if (!deferred_.empty() && !RE2::PartialMatch(plain_.text(), sign.compiled())) return false;
    look_for_deferred();
    return find_all(sign, index);
  }

 private:
  bool find_all(Sign& sign, size_t index) {
    const size_t most_matches = sign.clue->is_excuse ? block_size : 400;
    const RE2& expression = sign.compiled();
    const std::string& text = plain_.text();
    std::vector<re2::StringPiece> groups(1 + static_cast<size_t>(expression.NumberOfCapturingGroups()));
    const size_t before = sign.sightings.size();
    size_t at = 0;
    for (size_t matches = 0; matches < most_matches && at < text.size() &&
                             expression.Match(text, at, text.size(), RE2::UNANCHORED, groups.data(),
                                              static_cast<int>(groups.size()));
         ++matches) {
      const auto start = static_cast<size_t>(groups[0].data() - text.data());
      at = start + groups[0].size();
      if (!counts(sign, {start, at}, groups.size() > 1)) continue;
      if (sign.clue->is_blank) {
        blanks_.emplace_back(start, at);
      } else if (sign.clue->is_excuse) {
        excused_.emplace_back(text.rfind('\n', start) + 1, text.find('\n', at - 1));
      }
      if (!sign.is_loose) claimed_.emplace_back(start, at);
      Sighting sighting{sign.clue, index, sign.is_loose,
                        std::string(trim({groups[0].data(), groups[0].size()}))};
      for (const auto& [name, group] : expression.NamedCapturingGroups()) {
        const re2::StringPiece& value = groups[static_cast<size_t>(group)];
        if (value.data() != nullptr)
          sighting.values[name] = replace_all(trim({value.data(), value.size()}), "\n", " ");
      }
      const auto is_same = [&](const Sighting& other) {
        return other.values == sighting.values &&
               (!sign.clue->keeps_match || lower(other.match) == lower(sighting.match));
      };
      if (sign.sightings.size() == most_values || std::ranges::any_of(sign.sightings, is_same)) continue;
      const size_t first = start + (text[start] == '\n' ? 1 : 0);
      sighting.line = {source_, plain_.line_at(first), plain_.excerpt(first, at)};
      sign.sightings.push_back(std::move(sighting));
      sign.idle_blocks = 0;
    }
    return sign.sightings.size() > before;
  }

  bool counts(const Sign& sign, Span match, bool captures) const {
    const Clue& clue = *sign.clue;
    if (sign.is_loose && captures && overlaps(claimed_, match)) return false;
    if (clue.is_excuse) return true;
    if (overlaps(blanks_, match)) return false;
    if ((clue.is_symptom() || clue.is_excusable) && overlaps(excused_, match)) return false;
    return !clue.is_symptom() ||
           !is_denied(std::string_view(plain_.text()).substr(0, match.first), sign.is_loose);
  }

  static bool overlaps(const std::vector<Span>& spans, Span span) {
    return std::ranges::any_of(
        spans, [&](Span other) { return span.first < other.second && other.first < span.second; });
  }

  const PlainText& plain_;
  const std::string& source_;
  std::vector<std::pair<Sign*, size_t>> deferred_;
  std::vector<Span> claimed_;
  std::vector<Span> blanks_;
  std::vector<Span> excused_;  // whole lines
};

// Excuses come first, and loose signs last.
std::vector<Sign> signs_of(const std::vector<const Clue*>& wanted) {
  std::vector<Sign> signs;
  for (const bool is_loose : {false, true}) {
    for (const Clue* clue : wanted) {
      for (const std::string& pattern : is_loose ? clue->loose_signs : clue->signs)
        signs.push_back({clue, pattern, is_loose});
    }
  }
  std::stable_partition(signs.begin(), signs.end(), [](const Sign& sign) { return sign.clue->is_excuse; });
  return signs;
}

SignSieve sieve_for(std::vector<Sign>& signs) {
  constexpr size_t telling_length = 12;
  std::vector<KeyChoices> keys;
  for (Sign& sign : signs) {
    const auto is_long = [](const auto& choice) { return shortest_key(choice) >= telling_length; };
    keys.push_back(keys_of(sign.pattern));
    sign.is_telling = sign.clue->is_symptom() && !sign.is_loose && std::ranges::any_of(keys.back(), is_long);
  }
  return SignSieve(keys);
}

// The rest of the catalogue is never parsed.
std::vector<Sign> signs_that_match(std::string_view block) {
  const PlainText plain(block, 1, PlainText::Joining::wrapped_text);
  std::string texts = plain.text();
  if (plain.may_have_broken_words())
    texts += '\n' + PlainText(block, 1, PlainText::Joining::broken_words).text();
  const ShortText words(plain.text());
  const std::vector<std::string_view> patterns = all_patterns();
  std::mutex mutex;
  std::unordered_map<std::string_view, std::shared_ptr<const RE2>> matching;
  parallel_for(patterns.size(), [&](size_t index) {
    if (!may_match(patterns[index], words)) return;
    std::shared_ptr<const RE2> expression = compile(patterns[index]);
    // Asking where it matches builds what RE2 needs for that here, on every core.
    re2::StringPiece match;
    if (!expression->Match(texts, 0, texts.size(), RE2::UNANCHORED, &match, 1)) return;
    const std::lock_guard lock(mutex);
    matching[patterns[index]] = std::move(expression);
  });
  std::vector<Sign> signs =
      signs_of(clues([&](std::string_view pattern) { return matching.contains(pattern); }));
  std::erase_if(signs, [&](const Sign& sign) { return !matching.contains(sign.pattern); });
  for (Sign& sign : signs) sign.expression = matching[sign.pattern];
  return signs;
}

// After a line, or failing that a word, that ends between `least` and `most`.
size_t good_cut(std::string_view text, size_t least, size_t most) {
  for (const char mark : {'\n', '\r', ' '}) {
    const size_t at = text.substr(least, most - least).rfind(mark);
    if (at != std::string_view::npos) return least + at + 1;
  }
  return most;
}

struct Block {
  std::string text;  // it starts with the end of the one before
  uint64_t first_line = 1;
  uint64_t number = 0;
  bool is_last = false;

  size_t start_of_slice(size_t slice) const {
    const size_t size = text.size() / KeyFinder::slices;
    if (slice == 0 || slice == KeyFinder::slices) return slice == 0 ? 0 : text.size();
    return good_cut(text, slice * size - size / 2, slice * size);
  }
};

class BlockMaker {
 public:
  Block next(std::string_view piece) {
    fresh_.assign(piece);
    const uint64_t line_count = blank_decoration(fresh_);
    Block block{.text = tail_ + fresh_,
                .first_line = next_line_ - static_cast<uint64_t>(std::ranges::count(tail_, '\n')),
                .number = count_++};
    const size_t size = block.text.size();
    tail_ =
        block.text.substr(size > 2 * overlap ? good_cut(block.text, size - 2 * overlap, size - overlap) : 0);
    next_line_ += line_count;
    return block;
  }

 private:
  std::string fresh_;
  std::string tail_;
  uint64_t next_line_ = 1;
  uint64_t count_ = 0;
};

}  // namespace

struct Scanner::Work {
  explicit Work(std::string name) : source(std::move(name)) {}

  // This thread makes blocks of what is waiting, while the other searches those that came before.
  void take_waiting() {
    if (!sieve) {
      signs = signs_of(clues());
      sieve = sieve_for(signs);
      searcher.emplace();
    }
    std::vector<Block> blocks;
    std::string_view rest = waiting;
    while (rest.size() > block_size) {
      const size_t cut = good_cut(rest, block_size / 2, block_size);
      blocks.push_back(maker.next(rest.substr(0, cut)));
      rest.remove_prefix(cut);
    }
    waiting.erase(0, waiting.size() - rest.size());
    searcher->start([this, made = std::move(blocks)] {
      for (const Block& block : made) search(block);
    });
  }

  void finish() {
    if (waiting.size() > block_size) take_waiting();
    if (searcher) searcher->wait();
    Block last = maker.next(waiting);
    last.is_last = true;
    std::vector<size_t> indexes;
    if (sieve) {
      for (const Sifted& sign : sieve->sift(last.text)) indexes.push_back(sign.pattern);
    } else {
      signs = signs_that_match(last.text);
      indexes.resize(signs.size());
      std::iota(indexes.begin(), indexes.end(), 0);
    }
    try_signs(indexes, last, {0, last.text.size()});
  }

  void search(const Block& block) {
    std::vector<Sifted> near = sieve->sift(block.text);
    std::erase_if(near, [](const Sifted& any) { return any.near == 0; });
    std::vector<Sifted> due = near;
    std::erase_if(
        due, [&](const Sifted& any) { return !follows_symptom && !signs[any.pattern].is_due(block.number); });
    follows_symptom = try_in_places(due, block);
    // What explains a symptom tends to stand near it.
    if (follows_symptom && due.size() != near.size()) try_in_places(near, block);
    for (const Sifted& sign : due) ++signs[sign.pattern].idle_blocks;
  }

  // Only where all of a sign's words stand close together.
  bool try_in_places(const std::vector<Sifted>& due, const Block& block) {
    Slices wanted = 0;
    for (const auto& [index, places] : due) wanted |= signs[index].clue->is_excuse ? 0 : places;
    bool has_new_symptom = false;
    while (wanted != 0) {
      const auto first = static_cast<size_t>(std::countr_zero(wanted));
      const auto count = static_cast<size_t>(std::countr_one(wanted >> first));
      const Slices run = ~Slices{0} >> (KeyFinder::slices - count) << first;
      wanted &= ~run;
      std::vector<size_t> indexes;
      for (const auto& [index, places] : due) {
        if ((places & run) != 0) indexes.push_back(index);
      }
      const Span part = {block.start_of_slice(first), block.start_of_slice(first + count)};
      has_new_symptom = try_signs(indexes, block, part) || has_new_symptom;
    }
    return has_new_symptom;
  }

  // Says whether there was a new symptom.
  bool try_signs(const std::vector<size_t>& indexes, const Block& block, Span part) {
    const std::string_view whole = block.text;
    const std::string_view text = whole.substr(part.first, part.second - part.first);
    const uint64_t line =
        block.first_line + static_cast<uint64_t>(std::ranges::count(whole.substr(0, part.first), '\n'));
    const PlainText plain(text, line, PlainText::Joining::wrapped_text);
    BlockSearch in_plain(plain, source);
    bool has_new_symptom = false;
    std::vector<size_t> unseen;
    for (const size_t index : indexes) {
      Sign& sign = signs[index];
      const bool is_first = in_plain.look_for(sign, index) && sign.sightings.size() == 1;
      has_new_symptom = has_new_symptom || (is_first && sign.clue->is_symptom() && !sign.is_loose);
      // A message or a whole name is seldom made by joining two lines that were never one.
      const bool may_be_cut = sign.clue->is_symptom() ? !sign.is_loose : sign.clue->keeps_match;
      if (sign.clue->is_excuse || (may_be_cut && sign.sightings.empty())) unseen.push_back(index);
    }
    if (block.is_last) in_plain.look_for_deferred();
    if (unseen.empty() || signs[unseen.back()].clue->is_excuse || !plain.may_have_broken_words())
      return has_new_symptom;
    const PlainText joined(text, line, PlainText::Joining::broken_words);
    BlockSearch in_joined(joined, source);
    for (const size_t index : unseen)
      has_new_symptom = in_joined.look_for(signs[index], index) || has_new_symptom;
    return has_new_symptom;
  }

  std::string source;
  std::vector<Sign> signs;
  std::optional<SignSieve> sieve;  // a text of one block needs none
  std::string waiting;
  BlockMaker maker;
  bool follows_symptom = false;
  std::optional<SideThread> searcher;  // the last, since its jobs use the rest
};

Scanner::Scanner(std::string source) : work_(std::make_unique<Work>(std::move(source))) {}
Scanner::~Scanner() = default;

void Scanner::add(std::string_view text) {
  work_->waiting += text;
  if (work_->waiting.size() > blocks_at_once * block_size) work_->take_waiting();
}

std::vector<Sighting> Scanner::finish() {
  work_->finish();
  std::vector<Sighting> sightings;
  for (Sign& sign : work_->signs) std::ranges::move(sign.sightings, std::back_inserter(sightings));
  return sightings;
}

std::vector<Sighting> scan_text(std::string_view text, const std::string& source) {
  Scanner scanner(source);
  scanner.add(text);
  return scanner.finish();
}

}  // namespace gpuwhy
