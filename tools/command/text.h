// Text for people.

#ifndef QUERN_TOOLS_COMMAND_TEXT_H_
#define QUERN_TOOLS_COMMAND_TEXT_H_

#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quern::tools {

// Writes a line to standard error.
void Tell(std::string_view message);

// Turns control characters into spaces, so that a name from a file cannot steer the terminal.
std::string OneLine(std::string_view text);

// "; did you mean ...?" if one of `known` is spelled nearly as `word` is; else nothing.
std::string Suggestion(std::string_view word, std::span<const std::string> known);

class Table {
 public:
  // `alignments` has an 'l' or an 'r' for each column.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  void Add(std::vector<std::string> cells);
  void Print(std::ostream& out, std::string_view indent = "") const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace quern::tools

#endif  // QUERN_TOOLS_COMMAND_TEXT_H_
