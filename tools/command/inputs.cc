#include "tools/command/inputs.h"

#include <algorithm>
#include <map>
#include <optional>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/os/file_system.h"
#include "tools/arrays/fail.h"
#include "tools/arrays/files.h"
#include "tools/arrays/image.h"
#include "tools/arrays/npy.h"
#include "tools/arrays/tensor_proto.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

using Ports = std::vector<const quern_port*>;

std::string Describe(const quern_port& port) {
  return absl::StrCat("\"", port.name, "\" (", PortText(port), ")");
}

std::string Describe(const Ports& ports) {
  if (ports.empty()) return "none";
  return absl::StrJoin(ports, ", ",
                       [](std::string* out, const quern_port* port) { *out += Describe(*port); });
}

// Gives each input the VALUE of its [NAME=]VALUE, if it has one. Both halves may contain '='.
std::vector<std::optional<std::string>> Assign(const Ports& ports, std::string_view flag,
                                               const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  for (const quern_port* port : ports) names.emplace_back(port->name);

  std::vector<std::optional<std::string>> values(ports.size());
  for (const std::string& argument : arguments) {
    size_t chosen = 0;
    size_t prefix = 0;
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].size() >= prefix && argument.starts_with(names[i] + "=")) {
        chosen = i;
        prefix = names[i].size() + 1;
      }
    }
    const size_t equals = argument.find('=');
    if (prefix == 0 && equals != std::string::npos && !os::Exists(argument)) {
      const std::string name = argument.substr(0, equals);
      Fail("the model has no input \"", name, "\"; it has ", Describe(ports),
           Suggestion(name, names));
    }
    if (prefix == 0 && ports.size() != 1) {
      Fail(flag, " ", argument, " needs NAME= to say which input it is; the model has ",
           Describe(ports));
    }
    if (values[chosen]) {
      throw UsageError(absl::StrCat(flag, " is given twice for \"", names[chosen], "\""));
    }
    values[chosen] = argument.substr(prefix);
  }
  return values;
}

Shape ParseShape(std::string_view text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const std::string_view extent : absl::StrSplit(text, absl::ByAnyChar("xX,"))) {
    if (!absl::SimpleAtoi(extent, &shape.emplace_back()) || shape.back() < 0) {
      throw UsageError(
          absl::StrCat("--shape needs extents such as 1x3x224x224, not \"", text, "\""));
    }
  }
  return shape;
}

// What the user has said about extents that the model leaves open. Axes of one name are one size.
class OpenExtents {
 public:
  void Learn(const quern_port& port, const Shape& shape) {
    for (int axis = 0; axis < port.rank && axis < std::ssize(shape); ++axis) {
      if (*port.dim_names[axis] != '\0') by_name_.emplace(port.dim_names[axis], shape[axis]);
    }
  }

  // With -1 for each extent that is still open.
  Shape Apply(const quern_port& port) const {
    if (port.rank < 0) Fail("its shape is unknown; give --shape ", port.name, "=EXTENTS");
    Shape shape(port.shape, port.shape + port.rank);
    for (int axis = 0; axis < port.rank; ++axis) {
      const auto known = by_name_.find(port.dim_names[axis]);
      if (shape[axis] < 0 && known != by_name_.end()) shape[axis] = known->second;
    }
    return shape;
  }

 private:
  std::map<std::string, int64_t> by_name_;
};

Array ReadInput(const quern_port& port, const std::string& path, std::string_view file,
                const std::optional<Shape>& shape, const PixelScaling& scaling) {
  return InContext(absl::StrCat("\"", path, "\""), [&] {
    if (IsImage(file)) {
      return ImageToArray(file, port.type, shape ? *shape : OpenExtents().Apply(port), scaling);
    }
    if (file.empty()) Fail("the file is empty");
    if (file.starts_with("version https://git-lfs")) {
      Fail("it is a Git LFS pointer; get the file itself with \"git lfs pull\"");
    }
    if (file.starts_with("PK")) {
      Fail("it is a zip archive, such as .npz or .pt; save each array with numpy.save");
    }
    if (!IsNpy(file) && !path.ends_with(".pb")) {
      Fail("it is not a .npy file, an ONNX tensor named .pb, a PNG or a JPEG");
    }
    Array array = IsNpy(file) ? ParseNpy(file) : ParseTensorProto(file);
    if (shape && *shape != array.shape()) {
      Fail("it is ", ShapeText(array.shape()), ", but --shape says ", ShapeText(*shape));
    }
    return array.type() == port.type ? array : array.As(port.type);
  });
}

// Floats lie between -1 and 1. Integers are 0 or 1, which suit both indices and masks.
Array RandomArray(int32_t type, const Shape& shape, std::mt19937& random) {
  Array array(type, shape);
  std::uniform_real_distribution<float> real(-1, 1);
  for (size_t i = 0; i < array.count(); ++i) {
    array.Set(i, IsFloat(type) ? real(random) : random() % (type == QUERN_UINT8 ? 256 : 2));
  }
  return array;
}

// Exporters name a decoder's cache "past_key_values.0.key" or the like.
bool IsCache(const quern_port* port) {
  return std::string_view(port->name).starts_with("past") && port->rank > 2;
}

// A batch of one, of pictures or sequences of a common size. A decoder gets the last token of such
// a sequence: its cache has those before, and its mask covers all.
int64_t UsualExtent(const quern_port& port, int axis, bool is_decoder) {
  constexpr int64_t kSide = 224, kLength = 128;
  const std::string_view name = port.dim_names[axis];
  const bool in_recurrent_state = port.rank == 3 && axis == 1 && name.empty();
  if (axis == 0 || in_recurrent_state || absl::StrContains(name, "batch")) return 1;
  if (!is_decoder) return port.rank == 4 ? kSide : kLength;
  if (absl::StrContains(port.name, "encoder")) return kLength;
  if (IsCache(&port)) return kLength - 1;
  return absl::StrContains(port.name, "mask") && axis == port.rank - 1 ? kLength : 1;
}

Shape GuessShape(const quern_port& port, bool is_decoder, OpenExtents& open) {
  Shape shape = open.Apply(port);
  if (std::ranges::count(shape, -1) == 0) return shape;
  for (int axis = 0; axis < port.rank; ++axis) {
    if (shape[axis] < 0) shape[axis] = UsualExtent(port, axis, is_decoder);
  }
  open.Learn(port, shape);
  Tell(absl::StrCat("taking input ", Describe(port), " to be ", ShapeText(shape),
                    "; --shape sets another size"));
  return shape;
}

}  // namespace

std::vector<Input> GatherInputs(const Graph& graph, const Request& request, Missing missing) {
  const Ports ports = graph.inputs();
  const auto files = Assign(ports, "--input", request.inputs);
  const auto shape_texts = Assign(ports, "--shape", request.shapes);
  const auto context = [&](size_t i) { return "input " + Describe(*ports[i]); };

  OpenExtents open;
  std::vector<std::optional<Shape>> shapes(ports.size());
  std::vector<std::optional<Array>> arrays(ports.size());
  Ports absent;
  bool any_picture = false;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (shape_texts[i]) shapes[i] = ParseShape(*shape_texts[i]);
    if (files[i]) {
      arrays[i] = InContext(context(i), [&] {
        const std::string file = ReadFile(*files[i]);
        any_picture = any_picture || IsImage(file);
        return ReadInput(*ports[i], *files[i], file, shapes[i], request.scaling);
      });
      shapes[i] = arrays[i]->shape();
    } else {
      absent.push_back(ports[i]);
    }
    if (shapes[i]) open.Learn(*ports[i], *shapes[i]);
  }
  if (missing == Missing::kRefuse && !absent.empty()) {
    Fail("--input NAME=FILE is missing for ", Describe(absent));
  }
  if (!any_picture && request.scaling != PixelScaling()) {
    Tell("warning: --mean, --std, --pixel-max and --bgr are for pictures, and no input is one");
  }

  const bool is_decoder = std::ranges::any_of(ports, IsCache);
  std::mt19937 random(request.seed);
  std::vector<Input> inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    const quern_port& port = *ports[i];
    if (!arrays[i]) {
      arrays[i] = InContext(context(i), [&] {
        const Shape shape = shapes[i] ? *shapes[i] : GuessShape(port, is_decoder, open);
        return RandomArray(port.type, shape, random);
      });
      // Optimum's merged decoders ignore their cache without this.
      if (std::string_view(port.name) == "use_cache_branch" && arrays[i]->count() == 1) {
        arrays[i]->Set(0, 1);
      }
    }
    inputs.push_back({port.name, files[i].value_or(""), *std::move(arrays[i])});
  }
  return inputs;
}

void Bind(const std::vector<Input>& inputs, Instance& instance) {
  for (const Input& input : inputs) {
    InContext(input.file.empty() ? "--shape" : absl::StrCat("\"", input.file, "\""),
              [&] { instance.SetInput(input.name, input.array.tensor()); });
  }
}

std::string PortText(const quern_port& port) {
  if (port.rank < 0) return absl::StrCat(quern_type_name(port.type), " of any shape");
  std::vector<std::string> extents;
  for (int axis = 0; axis < port.rank; ++axis) {
    const std::string name = *port.dim_names[axis] != '\0' ? port.dim_names[axis] : "?";
    extents.push_back(port.shape[axis] >= 0 ? absl::StrCat(port.shape[axis]) : name);
  }
  return absl::StrCat(quern_type_name(port.type), " [", absl::StrJoin(extents, ", "), "]");
}

}  // namespace quern::tools
