#include "base/encoding.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/text.h"

namespace gpuwhy {
namespace {

struct WideEncoding {
  size_t width;
  bool big_endian;

  uint32_t unit(std::string_view bytes, size_t index) const {
    uint32_t value = 0;
    for (size_t i = 0; i < width; ++i) {
      value =
          value << 8 | static_cast<unsigned char>(bytes[index * width + (big_endian ? i : width - 1 - i)]);
    }
    return value;
  }
};

constexpr uint32_t byte_order_mark = 0xFEFF;

bool is_saved_as(std::string_view bytes, const WideEncoding& encoding) {
  if (bytes.size() < encoding.width) return false;
  if (encoding.unit(bytes, 0) == byte_order_mark) return true;
  const auto is_ascii = [&](size_t index) { return encoding.unit(bytes, index) - 1 < 0x7F; };
  return bytes.size() >= 2 * encoding.width && is_ascii(0) && is_ascii(1);
}

void append_utf8(std::string& text, uint32_t code) {
  if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) code = 0xFFFD;
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  int trailing = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xFF80U >> trailing & 0xFF) | code >> (6 * trailing));
  while (trailing-- > 0) text += static_cast<char>(0x80 | (code >> (6 * trailing) & 0x3F));
}

std::string decode(std::string_view bytes, const WideEncoding& encoding) {
  std::string text;
  const size_t count = bytes.size() / encoding.width;
  for (size_t i = encoding.unit(bytes, 0) == byte_order_mark ? 1 : 0; i < count; ++i) {
    uint32_t code = encoding.unit(bytes, i);
    if (code >> 10 == 0xD800 >> 10 && i + 1 < count && encoding.unit(bytes, i + 1) >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (encoding.unit(bytes, ++i) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string without_colours(std::string_view text) {
  std::string plain;
  for (size_t start = 0; (start = text.find("\33[")) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_not_of("0123456789;", start + 2), text.size() - 1);
    const bool is_colour = text[end] == 'm' || text[end] == 'K';
    plain += text.substr(0, is_colour ? start : start + 2);
    text.remove_prefix(is_colour ? end + 1 : start + 2);
  }
  return plain.append(text);
}

}  // namespace

std::string decode_text(std::string_view saved) {
  constexpr std::array<WideEncoding, 4> encodings = {{{4, false}, {4, true}, {2, false}, {2, true}}};
  for (const WideEncoding& encoding : encodings) {
    if (is_saved_as(saved, encoding)) return without_colours(decode(saved, encoding));
  }
  consume(saved, "\xEF\xBB\xBF");
  return without_colours(saved);
}

}  // namespace gpuwhy
