// Puts a camera's frames straight into a detector. They are uint8 BGR, with padding after each row.
// Nodes in front of the imported model convert, scale and pad them, on the device.
//
//   camera_frame DETECTOR.onnx [TARGET]
//
// The model takes [1, 3, H, W] as RGB, or [1, 1, H, W] as grey, from 0 to 1.

#include <string.h>

#include "check.h"

enum { kWidth = 636, kHeight = 480, kRowBytes = 1920, kOpenSide = 320 };

static int32_t Op2(quern_builder* b, const char* op, int32_t x, int32_t y, const char* attributes) {
  return quern_builder_op(b, op, 2, (int32_t[]){x, y}, attributes);
}

// [1, kHeight, kWidth, 3] of bytes -> [1, channels, height, width] of floats.
static int32_t Preprocess(quern_builder* b, int32_t x, int64_t channels, int64_t height,
                          int64_t width) {
  x = quern_builder_op(b, "Cast", 1, &x, "to=1");
  x = Op2(b, "Mul", x, quern_builder_scalar(b, 1.0f / 255), NULL);

  // As large as fits, in the frame's proportions.
  const int fills_width = width * kHeight <= height * kWidth;
  const int64_t rows = fills_width ? width * kHeight / kWidth : height;
  const int64_t columns = fills_width ? width : height * kWidth / kHeight;
  const int32_t sizes = quern_builder_ints(b, 4, (int64_t[]){1, rows, columns, 3});
  x = quern_builder_op(b, "Resize", 4, (int32_t[]){x, QUERN_NO_VALUE, QUERN_NO_VALUE, sizes},
                       "mode=linear");

  if (channels == 1) {
    x = Op2(b, "ReduceMean", x, quern_builder_ints(b, 1, (int64_t[]){3}), NULL);
  } else {
    x = Op2(b, "Gather", x, quern_builder_ints(b, 3, (int64_t[]){2, 1, 0}), "axis=3");
  }

  // Black below and to the right, so that a detection's place needs only scaling back.
  const int64_t pads[] = {0, 0, 0, 0, 0, height - rows, width - columns, 0};
  x = Op2(b, "Pad", x, quern_builder_ints(b, 8, pads), NULL);
  return quern_builder_op(b, "ToChannelsFirst", 1, &x, NULL);
}

static quern_instance* CreatePipeline(quern_engine* engine, const quern_graph* detector,
                                      const quern_tensor* frame) {
  const quern_port* const port = quern_graph_input(detector, 0);
  if (quern_graph_input_count(detector) != 1 || port->rank != 4) {
    Check(quern_error_create(QUERN_INVALID_ARGUMENT, "the model must take one batch of images"));
  }
  quern_builder* builder;
  Check(quern_builder_create(NULL, &builder));
  const int32_t bytes = quern_builder_input(builder, "frame", frame->type, 4, frame->shape);
  const int32_t image =
      Preprocess(builder, bytes, port->shape[1], port->shape[2] > 0 ? port->shape[2] : kOpenSide,
                 port->shape[3] > 0 ? port->shape[3] : kOpenSide);
  quern_builder_import(builder, detector, &image, NULL);

  quern_instance* pipeline;
  Check(quern_primitive_create(engine, builder, &pipeline));
  quern_builder_release(builder);
  return pipeline;
}

// Stands in for the camera: an orange box. The padding is white, and must never be seen.
static void Capture(uint8_t pixels[kHeight][kRowBytes]) {
  memset(pixels, 255, (size_t)kHeight * kRowBytes);
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const int inside = y >= 100 && y < 400 && x >= 200 && x < 400;
      memcpy(&pixels[y][3 * x], inside ? (uint8_t[]){0, 128, 255} : (uint8_t[]){0, 0, 0}, 3);
    }
  }
}

int main(int argc, char** argv) {
  quern_options* options;
  quern_engine* engine;
  quern_graph* detector;
  Check(quern_options_create(&options));
  Check(quern_options_set(options, "target", argc > 2 ? argv[2] : "cpu"));
  Check(quern_engine_create(options, &engine));
  quern_options_release(options);
  Check(quern_graph_load(argc > 1 ? argv[1] : "detector.onnx", NULL, &detector));

  static uint8_t pixels[kHeight][kRowBytes];
  const quern_tensor frame = {.struct_size = sizeof frame,
                              .type = QUERN_UINT8,
                              .rank = 4,
                              .shape = (int64_t[]){1, kHeight, kWidth, 3},
                              .strides = (int64_t[]){sizeof pixels, kRowBytes, 3, 1},
                              .data = pixels};
  quern_instance* const pipeline = CreatePipeline(engine, detector, &frame);
  Check(quern_instance_set_input(pipeline, "frame", &frame));

  // For each frame:
  Capture(pixels);
  Check(quern_instance_run(pipeline));

  const quern_port* port;
  for (size_t i = 0; (port = quern_graph_output(detector, i)) != NULL; ++i) {
    const quern_tensor* output;
    Check(quern_instance_get_output(pipeline, port->name, &output));
    const size_t count = output->type == QUERN_FLOAT32 ? quern_tensor_bytes(output) / 4 : 0;
    printf("%s:", port->name);
    for (size_t k = 0; k < count && k < 10; ++k) printf(" %.3f", ((float*)output->data)[k]);
    printf(count > 10 ? " ...\n" : "\n");
  }

  quern_instance_release(pipeline);
  quern_graph_release(detector);
  quern_engine_release(engine);
}
