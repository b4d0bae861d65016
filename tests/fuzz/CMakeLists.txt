add_library(fuzz_pipeline STATIC pipeline.cc)
target_include_directories(fuzz_pipeline PUBLIC .)
target_link_libraries(fuzz_pipeline PUBLIC gpuwhy_core)

# One harness, built once for each format, so that each parser gets a corpus and a time budget of its own.
foreach(format elf pe coff archive fatbin cubin ptx)
  add_executable(fuzz_${format} fuzz_file.cc)
  target_compile_definitions(fuzz_${format} PRIVATE FUZZ_FORMAT=${format})
  list(APPEND fuzzers fuzz_${format})
endforeach()
add_executable(fuzz_text fuzz_text.cc)

foreach(fuzzer IN LISTS fuzzers ITEMS fuzz_text)
  target_link_libraries(${fuzzer} PRIVATE fuzz_pipeline)
  if(GPUWHY_FUZZ)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  else()
    # Left in the compilation database, for clang-tidy.
    set_target_properties(${fuzzer} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
