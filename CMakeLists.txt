cmake_minimum_required(VERSION 3.20)
project(gpuwhy VERSION 0.1.0 LANGUAGES CXX)

option(GPUWHY_TESTS "Build the tests" OFF)
option(GPUWHY_FUZZ "Build the libFuzzer targets, under ASan and UBSan (needs Clang)" OFF)
option(GPUWHY_WERROR "Treat warnings as errors" OFF)
option(GPUWHY_UNITY "Compile the files of a folder together, which is several times as quick" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Causes.cmake)

# Designated initialisers leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
                    $<$<BOOL:${GPUWHY_WERROR}>:-Werror> -ffunction-sections -fdata-sections)
# GCC 12 warns falsely about the code of std::string (its bug 105651), std::string_view and std::optional.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread>)
# In a unity build, GCC takes each source for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# GCC would otherwise spend a tenth of its time collecting garbage.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=600000>)
add_link_options($<IF:$<BOOL:${WIN32}>,-static,-static-libstdc++> -static-libgcc -Wl,--gc-sections)
if(GPUWHY_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE tables CONFIGURE_DEPENDS data/*.tsv data/*.toml data/*.txt data/*.html data/*.py)
add_custom_command(
  OUTPUT embedded_tables.cc
  COMMAND ${CMAKE_COMMAND} -DDATA=${PROJECT_SOURCE_DIR}/data -DOUTPUT=embedded_tables.cc
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedData.cmake
  DEPENDS ${tables} cmake/EmbedData.cmake
  VERBATIM)

set(embedded ${PROJECT_BINARY_DIR}/embedded_tables.cc)
if(NOT WIN32)
  include(cmake/Recorder.cmake)
  list(APPEND embedded ${PROJECT_BINARY_DIR}/embedded_recorder.cc)
endif()
set_source_files_properties(${embedded} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

# Everything below cli/. Only what works through every byte or symbol gains from the slower optimisers.
set(layers base:-O2 binary:-O3 knowledge:-O2 machine:-O1 driver:-O1 package:-O1 loader:-O2 subject:-O1 probe:-O1
           speed:-O1 logs:-O3 findings:-O1 rules:-O1 engine:-O1 report:-O1)
add_library(gpuwhy_core STATIC ${embedded})
foreach(layer IN LISTS layers)
  string(REPLACE ":" ";" layer ${layer})
  add_layer(${layer})
  list(GET layer 0 folder)
  target_sources(gpuwhy_core PRIVATE $<TARGET_OBJECTS:gpuwhy_${folder}>)
endforeach()
target_include_directories(gpuwhy_core PUBLIC src)
target_link_libraries(gpuwhy_core PUBLIC gpuwhy_dependencies)

if(GPUWHY_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

add_layer(cli -O1)
target_compile_definitions(gpuwhy_cli PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")
add_executable(gpuwhy $<TARGET_OBJECTS:gpuwhy_cli>)
target_link_libraries(gpuwhy PRIVATE gpuwhy_core)
target_link_options(gpuwhy PRIVATE $<IF:$<BOOL:${WIN32}>,-s,-Wl$<COMMA>--as-needed>)

include(cmake/Install.cmake)

if(GPUWHY_TESTS AND WIN32)
  add_subdirectory(tests/windows)
elseif(GPUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(learn tools/learn.cc)
  target_link_libraries(learn PRIVATE gpuwhy_core)
endif()
