#include "logs/pattern.h"

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "base/lists.h"
#include "base/text.h"

namespace gpuwhy {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 12> shapes = {{
    {"number", R"(\d{1,12})"},
    {"version", R"(\d{1,4}(?:\.\d{1,5}){1,2})"},
    {"cuda", R"((?:1\d|[5-9])\.\d)"},
    {"release", R"([2-9]\d\d(?:\.\d{1,3}){0,2})"},
    {"capability", R"(\d\d?\.\d)"},
    {"word", R"(\w[\w.+-]{0,100})"},
    {"symbol", R"(\w+)"},
    {"path", R"([^\s':;,()\[\]=]+)"},
    {"library", R"([\w+-][\w.+-]{0,80}\.(?:so(?:\.\d+){0,3}|dll|dylib)\b)"},
    {"gfx", R"(gfx\d{2,3}[0-9a-f])"},
    {"targets", R"((?:[ \n',;]{0,4}(?:sm|compute)_\d{2,3}[af]?)+)"},
    {"list",
     R"((?:[ \n',;]{0,3}(?:(?:sm_|compute_)?\d\d?\.?\d[af]?(?:\(\d\.?\d\))?|kepler|maxwell|pascal|volta|turing|ampere|ada|hopper|blackwell)(?:\+ptx|-real|-virtual)?\b)+)"},
}};

// The length of the escape, class or capture at the start of `rest`, or else 1.
size_t token_length(std::string_view rest) {
  if (is_letter(rest.front()) || rest.front() == ' ') return 1;
  if (rest.starts_with('\\')) return rest.starts_with("\\x") ? 4 : 2;
  if (rest.starts_with("...") || rest.starts_with("’")) return 3;
  if (rest.starts_with("..")) return 2;
  if (rest.starts_with("(?P<") || rest.starts_with('<')) return rest.find('>') + 1;
  if (rest.starts_with('{')) return rest.find('}') + 1;
  if (!rest.starts_with('[')) return 1;
  size_t end = 1;
  while (end < rest.size() && rest[end] != ']') end += rest[end] == '\\' ? 2U : 1U;
  return end + 1;
}

std::vector<std::string_view> tokens_of(std::string_view pattern) {
  std::vector<std::string_view> tokens;
  tokens.reserve(pattern.size());
  for (std::string_view rest = pattern; !rest.empty(); rest.remove_prefix(tokens.back().size())) {
    tokens.push_back(rest.substr(0, token_length(rest)));
    if (tokens.back().empty()) throw std::logic_error(formatted("an open bracket in {}", pattern));
  }
  return tokens;
}

bool is_repeat(char mark) { return mark == '?' || mark == '*' || mark == '+' || mark == '{'; }
char folded(char c) { return static_cast<char>(is_letter(c) ? c | ('a' - 'A') : c); }

using Tokens = std::span<const std::string_view>;

// Takes the group that `tokens` starts inside of, with its closing bracket.
std::vector<Tokens> take_alternatives(Tokens& tokens) {
  std::vector<Tokens> alternatives;
  for (size_t index = 0, depth = 1; depth > 0;) {
    if (index == tokens.size()) throw std::logic_error("a pattern has an open bracket");
    const char first = tokens[index].front();
    depth += first == '(' ? 1U : 0U;
    depth -= first == ')' ? 1U : 0U;
    if (depth > 1 || (depth == 1 && first != '|')) {
      ++index;
      continue;
    }
    alternatives.push_back(tokens.first(index));
    tokens = tokens.subspan(index + 1);
    index = 0;
  }
  return alternatives;
}

// It matches nothing that the finder of keys looks at.
bool is_unseen(std::string_view token) {
  const char first = token.front();
  if (first == '\\') return token[1] == 'b' || token[1] == 'n' || !is_letter(token[1]);
  return !is_letter(first) && !is_digit(first) && first != '[' && first != '<' && first != '(' &&
         first != '.' && first != '{';
}

KeyChoices keys_in(Tokens tokens);

KeyChoices keys_in_group(const std::vector<Tokens>& alternatives) {
  if (alternatives.size() == 1) return keys_in(alternatives.front());
  std::vector<std::string> any;
  for (const Tokens alternative : alternatives) {
    const KeyChoices keys = keys_in(alternative);
    if (keys.empty()) return {};
    std::ranges::copy(*std::ranges::max_element(keys, {}, shortest_key), std::back_inserter(any));
  }
  return {any};
}

KeyChoices keys_in(Tokens tokens) {
  constexpr size_t longest = 24;
  KeyChoices keys;
  std::string run;
  const auto end_run = [&] {
    if (!run.empty()) keys.push_back({std::exchange(run, "").substr(0, longest)});
  };
  while (!tokens.empty()) {
    const std::string_view token = tokens.front();
    const char first = token.front();
    if (first == '|') throw std::logic_error("a pattern has a choice outside brackets");
    tokens = tokens.subspan(1);
    KeyChoices inner = first == '(' ? keys_in_group(take_alternatives(tokens)) : KeyChoices();
    const char next = tokens.empty() ? ' ' : tokens.front().front();
    const bool is_repeated = is_repeat(next);
    if ((is_letter(first) || is_digit(first)) && !is_repeated) {
      run += folded(first);
    } else if (!is_unseen(token)) {
      end_run();
    }
    if (!is_repeated) std::ranges::move(inner, std::back_inserter(keys));
  }
  end_run();
  return keys;
}

// What is left at the end of the alternative that `rest` is inside of.
std::string_view after_alternative(std::string_view rest) {
  for (size_t depth = 0; !rest.empty(); rest.remove_prefix(token_length(rest))) {
    if (depth == 0 && (rest.front() == '|' || rest.front() == ')')) break;
    depth += rest.front() == '(' ? 1U : 0U;
    depth -= rest.front() == ')' ? 1U : 0U;
  }
  return rest;
}

// Looks for a way through a pattern's choices on which the text has every run of fixed letters.
class WordWalk {
 public:
  explicit WordWalk(const ShortText& text) : text_(text) {}

  // `run` is the fixed letters just before `rest`.
  bool passes(std::string_view rest, std::string run) {
    while (!rest.empty()) {
      while (rest.starts_with('|')) rest = after_alternative(rest.substr(1));
      const std::string_view token = rest.substr(0, token_length(rest));
      rest.remove_prefix(token.size());
      if (token.front() == '(') return passes_group(rest, run);
      const char next = rest.empty() ? ' ' : rest.front();
      const bool is_seen = token.size() == 1 && ShortText::sees(token.front());
      if (is_seen && !is_repeat(next)) {
        run += folded(token.front());
        if (!text_.has_ending_of(run)) return false;
      } else if (token == ")" ? is_repeat(next) && next != '?' : is_seen || !is_unseen(token)) {
        if (!text_.has(run) || holds(tried_, rest.size())) return false;
        tried_.push_back(rest.size());
        run.clear();
      }
    }
    return text_.has(run);
  }

 private:
  bool passes_group(std::string_view rest, const std::string& run) {
    if (!text_.has(run)) return false;
    do {
      if (passes(rest, run)) return true;
      rest = after_alternative(rest);
    } while (consume(rest, "|"));
    const bool is_optional = rest.starts_with(")?") || rest.starts_with(")*") || rest.starts_with("){0");
    return is_optional && passes(rest, run);
  }

  const ShortText& text_;
  std::vector<size_t> tried_;  // places with no run before them, from which the walk has gone on already
};

std::string capture(std::string_view token) {
  const std::vector<std::string_view> parts = split(token.substr(1, token.size() - 2), ':');
  const auto* const shape = std::ranges::find(shapes, parts.back(), &decltype(shapes)::value_type::first);
  if (shape == shapes.end()) throw std::logic_error(formatted("no such shape: {}", token));
  return formatted("(?P<{}>{})", parts.front(), shape->second);
}

}  // namespace

std::string as_regular_expression(std::string_view pattern) {
  // With no verb before it and no apostrophe, it would be the end of "environment".
  const std::string exact = replace_all(pattern, "|n’t", R"(|(n['? ]|\b(ca|did|does|do|is|wo)n)t\b)");
  std::string expression = "(?im)";
  for (const std::string_view token : tokens_of(exact)) {
    if (token == " ") {
      expression += "[ \\n]?";
    } else if (token == "\"" || token == "’") {
      expression += "['? ]?";  // a byte of a legacy code page has become a space
    } else if (token.starts_with("..")) {
      expression += token == ".." ? "(?s:.{0,40}?)" : "(?s:.{0,200}?)";
    } else if (token == "(") {
      expression += "(?:";
    } else {
      expression += token.starts_with('<') ? capture(token) : std::string(token);
    }
  }
  return expression;
}

bool may_match(std::string_view pattern, const ShortText& text) { return WordWalk(text).passes(pattern, ""); }

size_t shortest_key(const std::vector<std::string>& keys) {
  return std::ranges::min_element(keys, {}, &std::string::size)->size();
}

KeyChoices keys_of(std::string_view pattern) { return keys_in(tokens_of(pattern)); }

}  // namespace gpuwhy
