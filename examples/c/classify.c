// Classifies a 28x28 picture with the demo's network: classify float.onnx
#include "check.h"

int main(int argc, char** argv) {
  static float pixels[28][28];  // Two bright stripes, which look like trousers.
  for (int y = 0; y < 28; ++y) {
    for (int x = 9; x < 19; ++x) pixels[y][x] = y < 10 || x < 13 || x > 14 ? 0.8f : 0;
  }
  const int64_t shape[] = {1, 1, 28, 28};
  const quern_tensor image = {.struct_size = sizeof image,
                              .type = QUERN_FLOAT32,
                              .rank = 4,
                              .shape = shape,
                              .data = pixels};

  quern_engine* engine;
  quern_graph* graph;
  quern_program* program;
  quern_instance* instance;
  const quern_tensor* scores;
  Check(quern_engine_create(NULL, &engine));
  Check(quern_graph_load(argc > 1 ? argv[1] : "float.onnx", NULL, &graph));
  Check(quern_program_compile(engine, graph, NULL, &program));
  Check(quern_instance_create(program, &instance));
  Check(quern_instance_set_input(instance, "images", &image));
  Check(quern_instance_run(instance));
  Check(quern_instance_get_output(instance, "scores", &scores));
  for (int i = 0; i < scores->shape[1]; ++i) printf("%d: %.2f\n", i, ((float*)scores->data)[i]);

  quern_instance_release(instance);
  quern_program_release(program);
  quern_graph_release(graph);
  quern_engine_release(engine);
}
