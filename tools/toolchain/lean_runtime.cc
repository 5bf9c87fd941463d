// Keeps two parts of the static C++ library, which quern never uses, out of each shared object.
// The linker takes a part only for a symbol that nothing before it defines.

#include <cstdlib>

// Every file that includes <iostream>, as Abseil's headers do, names this. Its part of the library
// constructs std::cout at start-up, and so holds all the facets of locales: 500 KB.
[[gnu::weak]] void InitialiseStreams() asm("_ZSt21ios_base_library_initv");
void InitialiseStreams() {}

// The usual one holds a demangler of 60 KB, to name an exception that nobody caught.
[[gnu::weak]] void Terminate() asm("_ZN9__gnu_cxx27__verbose_terminate_handlerEv");
void Terminate() { std::abort(); }
