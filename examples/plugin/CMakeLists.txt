cmake_minimum_required(VERSION 3.16)
project(quern_example_plugin C)

find_package(quern REQUIRED)

# The runtime looks for files named libquern_*.so, or on Windows quern_*.dll.
add_library(quern_example MODULE example_plugin.c)
set_target_properties(quern_example PROPERTIES C_STANDARD 99 C_VISIBILITY_PRESET hidden)
target_link_libraries(quern_example PRIVATE quern::headers $<$<PLATFORM_ID:Linux>:m>)
if(WIN32)
  set_target_properties(quern_example PROPERTIES PREFIX "")
endif()
