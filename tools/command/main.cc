#include <exception>
#include <iostream>
#include <new>

#include "base/os/program.h"
#include "tools/arrays/fail.h"
#include "tools/command/command_line.h"
#include "tools/command/text.h"

int main(int argc, char** argv) {
  namespace tools = quern::tools;
  try {
    const auto request = tools::ParseCommandLine(quern::os::StartProgram(argc, argv));
    if (request) request->command(*request);
    if (!std::cout.flush()) tools::Fail("cannot write to standard output");
    return 0;
  } catch (const tools::UsageError& error) {
    tools::Tell(error.what());
    std::cerr << "Try \"quern --help\".\n";
    return 2;
  } catch (const std::bad_alloc&) {
    tools::Tell("out of memory");
  } catch (const std::exception& error) {
    tools::Tell(error.what());
  }
  return 1;
}
