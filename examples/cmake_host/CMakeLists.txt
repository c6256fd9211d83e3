cmake_minimum_required(VERSION 3.20)
project(host CXX)

find_package(Kiln 0.1 REQUIRED)

add_executable(saxpy ../saxpy.cc)
target_link_libraries(saxpy PRIVATE Kiln::kiln)
target_compile_options(saxpy PRIVATE -fno-exceptions)
