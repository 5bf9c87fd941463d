# cmake -S examples/c -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build

cmake_minimum_required(VERSION 3.16)
project(quern_examples C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)

find_package(quern 0.1 REQUIRED)

foreach(example camera_frame classify custom_operator primitives run_model)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE quern::quern $<$<PLATFORM_ID:Linux>:m>)
endforeach()

add_executable(classify_cc classify.cc)
target_link_libraries(classify_cc PRIVATE quern::quern)
