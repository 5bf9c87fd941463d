#include "tools/command/text.h"

#include <algorithm>
#include <iostream>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace quern::tools {
namespace {

// A longer cell pushes the rest of its own row aside, rather than widen the column.
constexpr size_t kWidestColumn = 60;

size_t Characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// How many letters must be added, removed or changed, whatever their case.
size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(to[i - 1]);
      diagonal =
          std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

void Tell(std::string_view message) {
  const auto append = [](std::string* out, std::string_view line) { *out += OneLine(line); };
  std::cerr << absl::StrCat("quern: ", absl::StrJoin(absl::StrSplit(message, '\n'), "\n", append),
                            "\n");
}

std::string OneLine(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  return line;
}

std::string Suggestion(std::string_view word, std::span<const std::string> known) {
  constexpr size_t kLongestWord = 200;
  const std::string* best = nullptr;
  size_t limit = word.size() < 5 ? 2 : 3;
  for (const std::string& candidate : known) {
    if (std::max(word.size(), candidate.size()) > kLongestWord) continue;
    if (const size_t distance = EditDistance(word, candidate); distance < limit) {
      best = &candidate;
      limit = distance;
    }
  }
  return best == nullptr ? "" : absl::StrCat("; did you mean \"", *best, "\"?");
}

void Table::Add(std::vector<std::string> cells) {
  cells.resize(alignments_.size());
  for (std::string& cell : cells) cell = OneLine(cell);
  rows_.push_back(std::move(cells));
}

void Table::Print(std::ostream& out, std::string_view indent) const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t width = Characters(row[i]);
      if (width <= kWidestColumn) widths[i] = std::max(widths[i], width);
    }
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - std::min(widths[i], Characters(row[i])), ' ');
      absl::StrAppend(&line, alignments_[i] == 'r' ? gap + row[i] : row[i] + gap, "  ");
    }
    out << absl::StripTrailingAsciiWhitespace(line) << '\n';
  }
}

}  // namespace quern::tools
