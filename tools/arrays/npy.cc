#include "tools/arrays/npy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "tools/arrays/fail.h"

namespace quern::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct Dtype {
  std::string_view code;
  int32_t type;
};
constexpr Dtype kDtypes[] = {
    {"f2", QUERN_FLOAT16}, {"f4", QUERN_FLOAT32}, {"f8", QUERN_FLOAT64}, {"b1", QUERN_BOOL},
    {"i1", QUERN_INT8},    {"i2", QUERN_INT16},   {"i4", QUERN_INT32},   {"i8", QUERN_INT64},
    {"u1", QUERN_UINT8},   {"u2", QUERN_UINT16},  {"u4", QUERN_UINT32},  {"u8", QUERN_UINT64},
};

struct Header {
  int32_t type = QUERN_TYPE_UNKNOWN;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    bool has_shape = false;
    Expect("{");
    while (!Accept("}")) {
      const std::string_view key = Quoted();
      Expect(":");
      if (key == "descr") {
        ParseDtype();
      } else if (key == "fortran_order") {
        header_.fortran_order = Accept("True");
        if (!header_.fortran_order) Expect("False");
      } else if (key == "shape" && !has_shape) {
        has_shape = true;
        ParseShape();
      } else {
        Damaged("one each of 'descr', 'fortran_order' and 'shape'");
      }
      Accept(",");
    }
    if (header_.type == QUERN_TYPE_UNKNOWN || !has_shape) Damaged("'descr' and 'shape'");
    return header_;
  }

 private:
  [[noreturn]] void Damaged(std::string_view needed) const {
    Fail("its .npy header is damaged: expected ", needed, " at \"",
         absl::CHexEscape(rest_.substr(0, 20)), "\"");
  }

  bool Accept(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Damaged(token);
  }

  // Takes the text up to the first of these characters.
  std::string_view Until(std::string_view ends) {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string_view Quoted() {
    const std::string_view quote = Accept("\"") ? "\"" : "'";
    if (quote == "'") Expect(quote);
    const std::string_view text = Until(quote);
    Expect(quote);
    return text;
  }

  void ParseDtype() {
    if (Accept("[")) Fail("it holds records with named fields, where numbers are needed");
    const std::string_view descr = Quoted();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) {
      Fail("it holds pickled Python objects, where numbers are needed; was the array ragged?");
    }
    const auto* const dtype = std::ranges::find(kDtypes, code, &Dtype::code);
    if (dtype == std::end(kDtypes)) {
      Fail("its dtype is \"", absl::CHexEscape(descr.substr(0, 20)),
           "\", where floats, integers or bools of at most 64 bits are needed");
    }
    header_.type = dtype->type;
    header_.big_endian = descr.starts_with('>');
  }

  void ParseShape() {
    Expect("(");
    while (!Accept(")")) {
      // Python 2 wrote an L after a long integer.
      const std::string_view digits = absl::StripSuffix(Until(",)"), "L");
      if (!absl::SimpleAtoi(digits, &header_.shape.emplace_back())) Damaged("an extent");
      Accept(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

// Copies elements that lie with the first axis fastest into row-major order.
void CopyFromColumnMajor(std::string_view source, size_t element_size, Array& array) {
  const Shape& shape = array.shape();
  for (size_t i = 0; i < array.count(); ++i) {
    size_t place = 0;
    size_t rest = i;
    for (size_t axis = shape.size(); axis-- > 0;) {
      place = place * shape[axis] + rest % shape[axis];
      rest /= shape[axis];
    }
    std::memcpy(&array.bytes()[i * element_size], &source[place * element_size], element_size);
  }
}

}  // namespace

bool IsNpy(std::string_view file) { return file.starts_with(kMagic); }

Array ParseNpy(std::string_view file) {
  if (!absl::ConsumePrefix(&file, kMagic)) Fail("it is not a .npy file");
  const auto take = [&](size_t size) {
    if (file.size() < size) Fail("it is cut short in its .npy header");
    const std::string_view part = file.substr(0, size);
    file.remove_prefix(size);
    return part;
  };
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) Fail("its .npy version is ", version, ", and 1 to 3 are known");
  uint32_t header_size = 0;
  const std::string_view size_field = take(version == 1 ? 2 : 4);
  std::memcpy(&header_size, size_field.data(), size_field.size());
  const Header header = HeaderParser(take(header_size)).Parse();

  Array array(header.type, header.shape, file);
  const size_t element_size = ByteSize(header.type, {});
  if (header.fortran_order) CopyFromColumnMajor(file, element_size, array);
  for (size_t i = 0; header.big_endian && i < array.count(); ++i) {
    std::ranges::reverse(array.bytes().subspan(i * element_size, element_size));
  }
  array.NormalizeBools();
  return array;
}

std::string SerializeNpy(const Array& array) {
  if (array.type() == QUERN_BFLOAT16) return SerializeNpy(array.As(QUERN_FLOAT32));
  if (array.type() == QUERN_BITS) return SerializeNpy(array.As(QUERN_INT8));
  const std::string_view code = std::ranges::find(kDtypes, array.type(), &Dtype::type)->code;
  std::string header = absl::StrCat(
      "{'descr': '", code.ends_with('1') ? "|" : "<", code, "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(array.shape(), ", "), array.shape().size() == 1 ? "," : "", "), }");

  // Spaces and a line end put the data at a multiple of 64 bytes.
  const size_t before_header = kMagic.size() + 4;
  header.append(63 - (before_header + header.size()) % 64, ' ').push_back('\n');
  const std::string version_and_size = {1, 0, static_cast<char>(header.size() & 0xff),
                                        static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, version_and_size, header, array.bytes());
}

}  // namespace quern::tools
