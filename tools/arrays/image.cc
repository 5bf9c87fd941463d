#include "tools/arrays/image.h"

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <utility>

#include "tools/arrays/fail.h"
#include "tools/arrays/orientation.h"

namespace quern::tools {
namespace {

constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::string_view kJpegMagic = "\xff\xd8\xff";
constexpr int64_t kMostPixels = int64_t{1} << 28;

struct Picture {
  int width = 0;
  int height = 0;
  int channels = 0;
  int sample_size = 1;  // 1 or 2 bytes.
  std::vector<uint8_t> pixels = {};

  int64_t pixel_size() const { return channels * sample_size; }
  int brightest() const { return (1 << 8 * sample_size) - 1; }
  const uint8_t* At(int64_t y, int64_t x) const { return &pixels[(y * width + x) * pixel_size()]; }

  uint16_t Sample(size_t index) const {
    if (sample_size == 1) return pixels[index];
    uint16_t sample = 0;
    std::memcpy(&sample, &pixels[2 * index], sizeof(sample));
    return sample;
  }
};

void CheckSize(int64_t width, int64_t height) {
  if (width < 1 || height < 1 || width > kMostPixels / height) {
    Fail("a picture of ", width, "x", height, " is outside the limits of 1 to ", kMostPixels,
         " pixels");
  }
}

Picture Decode(std::string_view file, int channels) {
  const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = std::min<size_t>(file.size(), std::numeric_limits<int>::max());
  Picture picture{.channels = channels};
  int stored_channels = 0;
  if (stbi_info_from_memory(bytes, size, &picture.width, &picture.height, &stored_channels) != 0) {
    CheckSize(picture.width, picture.height);
  }
  const auto load = [&](auto function) -> void* {
    return function(bytes, size, &picture.width, &picture.height, &stored_channels, channels);
  };
  if (stbi_is_16_bit_from_memory(bytes, size) != 0) picture.sample_size = 2;
  const std::unique_ptr<void, void (*)(void*)> pixels(
      picture.sample_size == 2 ? load(stbi_load_16_from_memory) : load(stbi_load_from_memory),
      stbi_image_free);
  if (pixels == nullptr) {
    Fail("the picture is cut short or damaged, or of a rare kind (", stbi_failure_reason(), ")");
  }
  const auto* const first = static_cast<const uint8_t*>(pixels.get());
  picture.pixels.assign(first, first + picture.pixel_size() * picture.width * picture.height);
  return picture;
}

Picture Upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool mirrored = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flipped = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture result{stored.width, stored.height, stored.channels, stored.sample_size};
  if (transposed) std::swap(result.width, result.height);
  result.pixels.reserve(stored.pixels.size());
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      const int row = transposed ? x : y;
      const int column = transposed ? y : x;
      const uint8_t* const pixel = stored.At(flipped ? stored.height - 1 - row : row,
                                             mirrored ? stored.width - 1 - column : column);
      result.pixels.insert(result.pixels.end(), pixel, pixel + stored.pixel_size());
    }
  }
  return result;
}

// Bilinear, and antialiased when it shrinks, as the pictures that networks are trained on.
Picture Resized(Picture source, int64_t width, int64_t height) {
  if (width == source.width && height == source.height) return source;
  CheckSize(width, height);
  Picture result{static_cast<int>(width), static_cast<int>(height), source.channels,
                 source.sample_size, std::vector<uint8_t>(width * height * source.pixel_size())};
  if (stbir_resize(
          source.pixels.data(), source.width, source.height, 0, result.pixels.data(), result.width,
          result.height, 0, source.sample_size == 2 ? STBIR_TYPE_UINT16 : STBIR_TYPE_UINT8,
          source.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP,
          STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    Fail("there is not enough memory to resize the picture");
  }
  return result;
}

// Which of an input's axes are which; -1 for none.
struct Layout {
  int batch, channel, row, column;
};

Layout FindLayout(std::span<const int64_t> shape) {
  const auto colours = [](int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
  const int rank = static_cast<int>(shape.size());
  if (rank == 2 && shape[0] != 1 && shape[0] * shape[1] > 0) return {-1, -1, 0, 1};
  if (rank == 3 || rank == 4) {
    const int first = rank - 3;
    const bool last = colours(shape[rank - 1]);
    // Where only the first extent is open, it counts grey pictures and not channels.
    if (rank == 3 && !last && shape[0] < 0 && shape[1] > 0 && shape[2] > 0) return {0, -1, 1, 2};
    if (colours(shape[first]) || (shape[first] < 0 && !last)) {
      return {first - 1, first, first + 1, first + 2};
    }
    if (last) return {first - 1, first + 2, first, first + 1};
  }
  Fail("a picture needs an input with rows, columns and 1, 3 or 4 channels, such as 1x3x224x224");
}

double ForChannel(const std::vector<double>& values, size_t channel, double otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

// The units that the type and the means suggest.
double DefaultWhite(const PixelScaling& scaling, int32_t type, const Picture& picture) {
  const double mean = scaling.mean.empty() ? 0 : std::ranges::max(scaling.mean);
  if (IsFloat(type) && mean <= 1) return 1;
  const bool needs_all_bits = IsFloat(type) ? mean > 255 : ByteSize(type, {}) > 1;
  return needs_all_bits ? picture.brightest() : 255;
}

// The element for each level of one channel, up to the highest that the picture has.
Array Levels(const PixelScaling& scaling, int32_t type, size_t channel, const Picture& picture) {
  const double white = scaling.white.value_or(DefaultWhite(scaling, type, picture));
  uint16_t highest = 0;
  for (size_t i = 0; i < picture.pixels.size() / picture.sample_size; ++i) {
    highest = std::max(highest, picture.Sample(i));
  }
  Array levels(IsFloat(type) ? QUERN_FLOAT64 : QUERN_INT64, {highest + 1});
  for (int level = 0; level <= highest; ++level) {
    const double value =
        (level * white / picture.brightest() - ForChannel(scaling.mean, channel, 0)) /
        ForChannel(scaling.deviation, channel, 1);
    levels.Set(level, IsFloat(type) ? value : std::llround(value));
  }
  return InContext("the scaled pixels", [&] { return levels.As(type); });
}

}  // namespace

bool IsImage(std::string_view file) {
  return file.starts_with(kPngMagic) || file.starts_with(kJpegMagic);
}

Array ImageToArray(std::string_view file, int32_t type, std::span<const int64_t> shape,
                   const PixelScaling& scaling) {
  const Layout layout = FindLayout(shape);
  Shape extents(shape.begin(), shape.end());
  const auto settle = [&](int axis, int64_t free_extent) -> int64_t {
    if (axis < 0) return 1;
    if (extents[axis] < 0) extents[axis] = free_extent;
    return extents[axis];
  };
  const int64_t batch = settle(layout.batch, 1);
  const size_t channels = settle(layout.channel, 3);
  for (const auto* values : {&scaling.mean, &scaling.deviation}) {
    if (values->size() > 1 && values->size() != channels) {
      Fail("--mean and --std need one number or one for each channel, of which there are ",
           channels, "; found ", values->size());
    }
  }

  Picture picture =
      Upright(Decode(file, static_cast<int>(channels)),
              file.starts_with(kJpegMagic) ? JpegOrientation(file) : PngOrientation(file));
  const int64_t width = settle(layout.column, picture.width);
  const int64_t height = settle(layout.row, picture.height);
  picture = Resized(std::move(picture), width, height);

  Array array(type, extents);
  const size_t area = width * height;
  const bool planar = layout.channel < layout.row;
  for (size_t c = 0; c < channels; ++c) {
    const Array levels = Levels(scaling, type, c, picture);
    const size_t source = scaling.bgr && channels >= 3 && c < 3 ? 2 - c : c;
    for (int64_t n = 0; n < batch; ++n) {
      for (size_t i = 0; i < area; ++i) {
        array.Set(n * channels * area + (planar ? c * area + i : i * channels + c),
                  levels[picture.Sample(i * channels + source)]);
      }
    }
  }
  return array;
}

}  // namespace quern::tools
