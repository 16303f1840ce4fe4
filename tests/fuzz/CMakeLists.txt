add_library(calve_coverage STATIC coverage.cc)
target_compile_options(calve_coverage PRIVATE -O2 -fno-sanitize=all)
if(CALVE_FUZZ_COVERAGE)
  target_compile_options(calve_core PRIVATE -fsanitize-coverage=trace-pc)
  target_compile_options(calve_sparkplug PRIVATE -fsanitize-coverage=trace-pc)
  target_link_libraries(calve_core PRIVATE calve_coverage)
endif()

add_executable(calve_fuzz encoded_targets.cc lake.cc main.cc mutator.cc payload_targets.cc
  service_targets.cc table_targets.cc text_targets.cc "${PROJECT_SOURCE_DIR}/src/cli/text_formats.cc")
compile_by_folder(calve_fuzz)
target_compile_options(calve_fuzz PRIVATE -Og)
target_link_libraries(calve_fuzz PRIVATE calve_core calve_coverage roaring::roaring)
set_target_properties(calve_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
