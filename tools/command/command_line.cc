#include "tools/command/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tools/command/commands.h"
#include "tools/command/text.h"

namespace quern::tools {
namespace {

constexpr char kEngineGroup[] = "Engine options";
constexpr char kInputGroup[] = "Inputs";

constexpr char kOverview[] = R"(Examples:
  quern devices
  quern run model.onnx --input photo.jpg --top 5 --labels classes.txt
  quern bench model.onnx --target opencl

"quern COMMAND --help" describes a command.
Exit status: 0 for success, 1 for a failure, 2 for wrong usage.)";

// Shows a switch as --[no-]name, and wraps what is said about a flag.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(kIndent);
    label("SUBCOMMAND", "COMMAND");
  }

  std::string make_option_name(const CLI::Option* option, bool positional) const override {
    if (option->get_fnames().empty()) return Formatter::make_option_name(option, positional);
    return "--[no-]" + option->get_lnames().front();
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    std::string text = option->get_description();
    for (size_t start = 0; text.size() - start > kWidth; ++start) {
      start = text.rfind(' ', start + kWidth);
      text[start] = '\n';
    }
    return text;
  }

 private:
  static constexpr size_t kIndent = 34;
  static constexpr size_t kWidth = 66;
};

// Declares one subcommand's flags, which write into a Request.
class Subcommand {
 public:
  Subcommand(CLI::App& parent, Request& request, void (*command)(const Request&), const char* name,
             const char* purpose, const char* examples)
      : app_(*parent.add_subcommand(name, purpose)), request_(request) {
    app_.group("Commands")->footer(absl::StrCat("Examples:\n", examples));
    app_.callback([&request, command] { request.command = command; });
    Flag("-v,--verbose", request.verbose, "Show the engine's log");
  }

  void Flag(const char* name, bool& value, const char* help) { app_.add_flag(name, value, help); }

  // The last one counts if it is given twice.
  CLI::Option* Value(const std::string& name, const std::string& placeholder,
                     const std::string& help, const std::function<void(const std::string&)>& take) {
    return app_.add_option_function(name, take, help)->type_name(placeholder)->take_last();
  }

  CLI::Option* Path(const char* name, const char* placeholder, std::string& path,
                    const char* help) {
    return Value(name, placeholder, help, [name, &path](const std::string& text) {
      if (text.empty()) throw UsageError(absl::StrCat(name, " needs a path, and has none"));
      path = text;
    });
  }

  CLI::Option* List(const char* name, const char* placeholder, std::vector<std::string>& items,
                    const char* help) {
    return app_.add_option(name, items, help)->type_name(placeholder)->allow_extra_args(false);
  }

  template <typename T>
  CLI::Option* Count(const char* name, T& value, uint32_t least, const char* help) {
    return Value(name, "N", help, [name, &value, least](const std::string& text) {
      uint32_t count = 0;
      if (!absl::SimpleAtoi(text, &count) || count < least) {
        throw UsageError(absl::StrCat(name, " needs a whole number of at least ", least, ", not \"",
                                      text, "\""));
      }
      value = count;
    });
  }

  CLI::Option* Positive(const char* name, std::optional<double>& value, const char* help) {
    return Value(name, "X", help, [name, &value](const std::string& text) {
      value = ParseReal(name, text, /*positive=*/true);
    });
  }

  void TakeModel() {
    app_.add_option("MODEL", request_.model, "An ONNX file")->type_name("");
    TakeInputs();
    Path("--profile", "FILE", request_.profile,
         "Write each layer's time as a Chrome trace, and show the slowest");
    Count("--profile-rows", request_.profile_rows, 0,
          "How many layers to show (15); 0 shows all, in the order that they run");
    for (const quern_option_info* option : Options::All()) {
      if (option->name != std::string_view("profile")) TakeEngineOption(*option);
    }
    Value("--option", "TARGET.NAME=VALUE", "Set a plugin's own option", [](const std::string&) {})
        ->group(kEngineGroup)
        ->each([&options = request_.engine_options](const std::string& text) {
          if (text.find('=') == std::string::npos) {
            throw UsageError(absl::StrCat("--option needs NAME=VALUE, not \"", text, "\""));
          }
          const std::pair<std::string, std::string> parts =
              absl::StrSplit(text, absl::MaxSplits('=', 1));
          options[parts.first] = parts.second;
        });
  }

  void TakeEngineOption(const quern_option_info& option) {
    const std::string flag = absl::StrReplaceAll(option.name, {{"_", "-"}});
    const std::string_view initial = option.default_value;
    const std::string help =
        initial.empty() ? option.help : absl::StrCat(option.help, " (", initial, ")");
    const auto set = [&options = request_.engine_options, &option](const std::string& value) {
      options[option.name] = value;
    };
    if (option.type == QUERN_OPTION_BOOL) {
      app_.add_flag_function(
              absl::StrCat("--", flag, ",!--no-", flag),
              [set](int64_t on) { set(on > 0 ? "true" : "false"); }, help)
          ->group(kEngineGroup)
          ->take_last();
      return;
    }
    const char* const placeholder = option.type == QUERN_OPTION_CHOICE    ? option.choices
                                    : option.type == QUERN_OPTION_INTEGER ? "N"
                                    : option.type == QUERN_OPTION_PATH    ? "PATH"
                                                                          : "TEXT";
    Value("--" + flag, placeholder, help, set)->group(kEngineGroup);
  }

 private:
  static double ParseReal(std::string_view flag, std::string_view text, bool positive) {
    double value = 0;
    if (!absl::SimpleAtod(text, &value) || !std::isfinite(value) || (positive && value <= 0)) {
      throw UsageError(absl::StrCat(flag, " needs a ", positive ? "positive " : "",
                                    "number such as 0.5, not \"", text, "\""));
    }
    return value;
  }

  CLI::Option* PerChannel(const char* name, std::vector<double>& values, bool positive,
                          const char* help) {
    return Value(name, "R,G,B", help, [name, &values, positive](const std::string& text) {
      for (const std::string_view part : absl::StrSplit(text, ',')) {
        values.push_back(ParseReal(name, part, positive));
      }
    });
  }

  void TakeInputs() {
    PixelScaling& scaling = request_.scaling;
    for (CLI::Option* option : {
             List("-i,--input", "[NAME=]FILE", request_.inputs,
                  "An input: .npy, ONNX tensor .pb, PNG or JPEG"),
             List("--shape", "[NAME=]1x3x224x224", request_.shapes,
                  "The shape to resize a picture to, or of a random input (`run` makes none)"),
             Count("--seed", request_.seed, 0, "For random inputs"),
             PerChannel("--mean", scaling.mean, false, "Subtracted from a picture's pixels"),
             PerChannel("--std", scaling.deviation, true, "Then divides them"),
             Positive("--pixel-max", scaling.white,
                      "White's value before both: 1, or 255 or 65535 to suit the type and mean"),
             app_.add_flag("--bgr", scaling.bgr, "The model takes blue, green, red"),
         }) {
      option->group(kInputGroup);
    }
  }

  CLI::App& app_;
  Request& request_;
};

void DeclareCommands(CLI::App& app, Request& request) {
  Subcommand devices(app, request, ListDevices, "devices", "List the usable devices",
                     "  quern devices --json");
  devices.Flag("--json", request.json, "Print JSON");
  for (const quern_option_info* option : Options::All()) {
    const std::string_view name = option->name;
    if (name == "plugin_path" || name == "clvk_library" || name == "max_cpu_isa") {
      devices.TakeEngineOption(*option);
    }
  }

  Subcommand inspect(app, request, Inspect, "inspect",
                     "Show a model's ports and operators, and what runs where",
                     "  quern inspect model.onnx --target opencl\n"
                     "  quern inspect model.onnx --dot | dot -Tsvg > model.svg");
  inspect.Flag("--dot", request.dot, "Draw the layers as fused and placed, for Graphviz");
  inspect.TakeModel();

  Subcommand run(
      app, request, Run, "run", "Run a model on inputs from files",
      "  quern run model.onnx --input ids=ids.npy --input mask=mask.npy --output-dir out\n"
      "  quern run resnet50.onnx --input cat.jpg --top 5 --labels classes.txt \\\n"
      "    --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225");
  run.Path("-o,--output-dir", "DIR", request.output_dir, "Write output_0.npy and so on here");
  run.Count("--top", request.top, 1, "Show the classes with the best scores");
  run.Path("--labels", "FILE", request.labels, "The classes' names, one to a line");
  run.TakeModel();

  Subcommand bench(
      app, request, Bench, "bench", "Time a model, on random inputs unless given",
      "  quern bench model.onnx --threads 1 --profile trace.json\n"
      "  quern bench model.onnx --shape image=8x3x224x224 --target opencl --on-device");
  bench.Count("--runs", request.runs, 1, "Timed runs; by default, as many as fill a second");
  bench.Count("--warmup", request.warmup, 0, "Untimed runs after the first; by default, 0.2 s");
  bench.Flag("--on-device", request.on_device, "Keep inputs and outputs in the device's memory");
  bench.Flag("--json", request.json, "Print JSON");
  bench.TakeModel();

  Subcommand verify(app, request, Verify, "verify",
                    "Compare with the reference; name the first layer that differs",
                    "  quern verify model.onnx --target opencl --input photo.jpg");
  verify.Positive("--tolerance", request.tolerance,
                  "Of each output's largest magnitude: 0.001, or 0.02 below float32");
  verify.TakeModel();

  Subcommand(app, request, Tune, "tune",
             "Search kernel variants, and keep the winners in the tuning cache",
             "  quern tune model.onnx --target opencl --tuning-cache cache.json")
      .TakeModel();
}

// Deals with the words that no flag took. Further words after --input's value are inputs too.
void TakeLeftovers(const CLI::App& app, Request& request) {
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (app.get_parent() != nullptr && !request.inputs.empty() && !word.starts_with('-')) {
      request.inputs.push_back(word);
      continue;
    }
    const char* const kind = word.starts_with('-')         ? "unknown flag"
                             : app.get_parent() == nullptr ? "unknown command"
                                                           : "unexpected argument";
    throw UsageError(
        absl::StrCat(kind, " \"", word, "\"", Suggestion(word.substr(0, word.find('=')), known)));
  }
}

}  // namespace

std::optional<Request> ParseCommandLine(std::span<const std::string> arguments) {
  Request request;
  CLI::App app("Runs, times and checks ONNX models on a CPU or a GPU.", "quern");
  app.set_version_flag("--version", absl::StrCat("quern ", quern_version()));
  app.allow_extras()->require_subcommand(0, 1)->footer(kOverview);
  app.allow_windows_style_options(false);  // "/models/a.onnx" is a path there too.
  app.formatter(std::make_shared<HelpFormatter>());
  DeclareCommands(app, request);
  std::vector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  if (words.size() > 1 && words[1] == std::string_view("help")) {
    words.erase(words.begin() + 1);
    words.push_back("--help");
  }
  try {
    app.parse(words.size(), words.data());
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }

  TakeLeftovers(app, request);
  if (request.command == nullptr) {
    throw UsageError("a command is needed: devices, inspect, run, bench, verify or tune");
  }
  const CLI::App& command = *app.get_subcommands().front();
  TakeLeftovers(command, request);
  if (request.command != ListDevices && request.model.empty()) {
    throw UsageError(absl::StrCat("a model is needed: quern ", command.get_name(), " MODEL"));
  }
  return request;
}

}  // namespace quern::tools
