// What an application or the command hands over, besides models.

#include <cstdlib>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runtime/onnx/test_writer.h"
#include "testing/fuzz/targets.h"
#include "testing/onnx_cases/example.h"
#include "tools/arrays/npy.h"
#include "tools/arrays/orientation.h"
#include "tools/arrays/tensor_proto.h"

namespace quern::fuzz {
namespace {

// A .npy file or a TensorProto. What is read must survive being written and read again.
bool AcceptsArray(std::string_view input) try {
  const tools::Array array =
      tools::IsNpy(input) ? tools::ParseNpy(input) : tools::ParseTensorProto(input);
  const std::string written = tools::SerializeNpy(array);
  if (tools::SerializeNpy(tools::ParseNpy(written)) != written) std::abort();
  array.As(tools::IsFloat(array.type()) ? QUERN_FLOAT32 : QUERN_INT32);
  return true;
} catch (const Error&) {
  return false;
}

Seeds ArraySeeds() {
  namespace write = onnx::write;
  const std::string header = "{'shape': (2, 1, 2), 'fortran_order': True, 'descr': '>i2'}\n";
  Seeds seeds = {std::string("\x93NUMPY\x03\x00", 8) +
                     write::Raw<size_t>({header.size()}).substr(0, 4) + header + "12345678",
                 write::Floats("x", {1, 2}),
                 write::Tensor("x", QUERN_INT8, {2}) + write::PackedInts(5, {-1, 2})};
  for (const int32_t type : {QUERN_FLOAT16, QUERN_FLOAT64, QUERN_INT64, QUERN_BOOL}) {
    seeds.push_back(tools::SerializeNpy(onnx_cases::Patterned(type, {2, 3}, 0)));
  }
  return seeds;
}

// A JPEG or a PNG, which is accepted if it is to be turned.
bool AcceptsOrientation(std::string_view input) {
  const auto [low, high] =
      std::minmax({tools::JpegOrientation(input), tools::PngOrientation(input)});
  if (low < 1 || high > 8) std::abort();
  return high > 1;
}

Seeds OrientationSeeds() {
  using std::string_literals::operator""s;
  const std::string tiff = "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0"s;
  const std::string keyword = "Raw profile type exif\0"s;
  const std::string profile = "\nexif\n22\n" + absl::BytesToHexString(tiff);
  const char size = profile.size();
  const std::string deflated =
      "\x78\1\1"s + size + '\0' + static_cast<char>(~size) + '\xff' + profile + "sum.";
  const auto png = [](const char* type, const std::string& data) {
    return "\x89PNG\r\n\x1a\n\0\0\0"s + static_cast<char>(data.size()) + type + data + "sum.";
  };
  return {"\xff\xd8\xff\xe0\0\2\xff\xff\xe1\0\36Exif\0\0"s + tiff, png("eXIf", tiff),
          png("tEXt", keyword + profile), png("zTXt", keyword + '\0' + deflated),
          png("iTXt", keyword + "\1\0en\0\0"s + deflated)};
}

// Lines of NAME=VALUE for an engine on the CPU, and after an empty line the attributes of a node.
// Paths are parsed, but kept from the engine, which would write or load whatever they name.
bool AcceptsOptions(std::string_view input) try {
  std::set<std::string> paths;
  for (const quern_option_info* option : Options::All()) {
    if (option->type == QUERN_OPTION_PATH) paths.insert(option->name);
  }
  using Pair = std::pair<std::string, std::string>;
  const Pair parts = absl::StrSplit(input.substr(0, input.find('\0')), absl::MaxSplits("\n\n", 1));
  Options options, unused;
  for (const std::string_view line : absl::StrSplit(parts.first, '\n', absl::SkipEmpty())) {
    const Pair option = absl::StrSplit(line, absl::MaxSplits('=', 1));
    const bool is_inert = !paths.contains(option.first) && option.first != "target" &&
                          option.first.find('.') == std::string::npos;
    (is_inert ? options : unused).Set(option.first, option.second);
  }
  const Engine engine(options);

  Builder builder;
  const int32_t x = builder.Input("x", QUERN_FLOAT32, {1, 2, 3, 3});
  builder.Output("y", builder.Op("Conv", {x, x}, parts.second));
  builder.Finish();
  return true;
} catch (const Error&) {
  return false;
}

Seeds OptionSeeds() {
  Seeds seeds = {"threads=2\n\nstrides=[2, 2] group=1 auto_pad=VALID alpha=0.5 layout=nhwc name=a"};
  for (const quern_option_info* option : Options::All()) {
    seeds.push_back(absl::StrCat(option->name, "=", option->default_value, "\n"));
  }
  return seeds;
}

}  // namespace

Target ArraysTarget() { return {"arrays", AcceptsArray, ArraySeeds}; }
Target OrientationTarget() { return {"orientation", AcceptsOrientation, OrientationSeeds}; }
Target OptionsTarget() { return {"options", AcceptsOptions, OptionSeeds}; }

}  // namespace quern::fuzz
