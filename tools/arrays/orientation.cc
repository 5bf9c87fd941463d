#include "tools/arrays/orientation.h"

#include <stb/stb_image.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace quern::tools {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

// 0 past the end of `bytes`.
uint32_t ReadUnsigned(std::string_view bytes, size_t place, size_t size, bool big_endian = true) {
  uint32_t value = 0;
  for (size_t i = 0; i < size && place + size <= bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[place + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

// Exif is laid out as a TIFF file: a byte order, and the offset of a directory of 12-byte entries.
int ExifOrientation(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112, kLongType = 4;
  const std::string_view tiff = absl::StripPrefix(exif, kExifPrefix);
  const auto read = [&](size_t place, size_t size) {
    return ReadUnsigned(tiff, place, size, tiff.starts_with("MM"));
  };
  const size_t directory = read(4, 4);
  for (size_t i = 0; i < read(directory, 2); ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (read(entry, 2) != kOrientationTag) continue;
    const uint32_t value = read(entry + 8, read(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

// Empty if it is damaged or too long. Exif has at most 64 KB, which are 130 KB in hexadecimal.
std::string Inflate(std::string_view compressed) {
  std::string text(1 << 20, '\0');
  compressed = compressed.substr(0, text.size());
  const int size =
      stbi_zlib_decode_buffer(text.data(), text.size(), compressed.data(), compressed.size());
  text.resize(std::max(size, 0));
  return text;
}

// The text of a chunk tEXt, zTXt or iTXt, from what follows its keyword.
std::string ChunkText(std::string_view type, std::string_view rest) {
  if (type == "tEXt" || rest.size() < 2) return std::string(rest);
  if (type == "zTXt") return Inflate(rest.substr(1));
  // A flag, a method, a language, a translated keyword, and the text.
  const std::vector<std::string_view> parts =
      absl::StrSplit(rest.substr(2), absl::MaxSplits('\0', 2));
  return rest[0] != 0 ? Inflate(parts.back()) : std::string(parts.back());
}

// An empty line, a name, a length, and lines of hexadecimal digits.
std::string DecodeRawProfile(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, absl::MaxSplits('\n', 3));
  std::string digits;
  std::ranges::copy_if(parts.back(), std::back_inserter(digits), absl::ascii_isxdigit);
  return absl::HexStringToBytes(digits);
}

}  // namespace

// A segment is 0xFF, a marker, a length that counts itself, and data. As the decoder does, this
// passes over padding between segments.
int JpegOrientation(std::string_view file) {
  constexpr char kApp1 = '\xe1', kStartOfScan = '\xda';
  for (size_t at = 2;;) {
    const size_t marker = file.find_first_not_of('\xff', file.find('\xff', at));
    if (marker >= file.size() || file.size() - marker < 3 || file[marker] == kStartOfScan) return 1;
    const std::string_view data = file.substr(marker + 3);
    if (file[marker] == kApp1 && data.starts_with(kExifPrefix)) return ExifOrientation(data);
    at = marker + 1 + ReadUnsigned(file, marker + 1, 2);
  }
}

// A chunk is a length, a type, data and a checksum. Exif has had a chunk of its own since 2017;
// ImageMagick and Exiv2 have long put it into one of text. Either may follow the pixels.
int PngOrientation(std::string_view file) {
  constexpr size_t kSignatureSize = 8, kChunkOverhead = 12;
  std::string_view text_type, text;
  for (size_t at = kSignatureSize; at + kChunkOverhead <= file.size();) {
    const std::string_view type = file.substr(at + 4, 4);
    std::string_view data = file.substr(at + 8, ReadUnsigned(file, at, 4));
    at += kChunkOverhead + data.size();
    if (type == "IEND") break;
    if (type == "eXIf") return ExifOrientation(data);
    if ((type == "tEXt" || type == "zTXt" || type == "iTXt") &&
        absl::ConsumePrefix(&data, "Raw profile type exif\0"sv)) {
      text_type = type;
      text = data;
    }
  }
  return ExifOrientation(DecodeRawProfile(ChunkText(text_type, text)));
}

}  // namespace quern::tools
