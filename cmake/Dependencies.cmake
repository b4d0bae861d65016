# Headers and static libraries only, so that the program needs nothing but libc at run time.
add_library(gpuwhy_dependencies INTERFACE)

foreach(header CLI/CLI.hpp fmt/core.h nlohmann/json.hpp tl/expected.hpp lz4.h zstd.h)
  string(MAKE_C_IDENTIFIER "GPUWHY_INCLUDE_${header}" folder)
  find_path(${folder} ${header} REQUIRED)
  target_include_directories(gpuwhy_dependencies SYSTEM INTERFACE ${${folder}})
endforeach()

foreach(library lz4 zstd)
  find_library(GPUWHY_LIBRARY_${library} NAMES lib${library}.a REQUIRED)
  target_link_libraries(gpuwhy_dependencies INTERFACE ${GPUWHY_LIBRARY_${library}})
endforeach()

find_package(Threads REQUIRED)
target_link_libraries(gpuwhy_dependencies INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
