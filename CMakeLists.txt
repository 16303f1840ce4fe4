cmake_minimum_required(VERSION 3.28)
project(calve VERSION 0.2.0 LANGUAGES CXX)

option(CALVE_PYTHON "Build the Python module" ON)
option(CALVE_TESTS "Build the C++ tests" OFF)
option(CALVE_FUZZ_COVERAGE "Let the fuzzer see which branches of the core an input takes" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# Or the conda package would have to name each library that the AWS SDK uses.
add_link_options(LINKER:--as-needed)

# Compiles each folder's files as one, which takes a third of the time, as they instantiate the same
# templates. So a name in an unnamed namespace must be unique in its folder.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

find_package(Arrow REQUIRED)
find_package(Parquet REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS core)
find_package(AdbcDriverManager REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(Iconv REQUIRED)
find_package(ODBC REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(azure-identity-cpp REQUIRED)
find_package(httplib REQUIRED)
find_package(libdeflate REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(protobuf REQUIRED CONFIG)
find_package(pugixml REQUIRED)
find_package(roaring REQUIRED)
find_package(simdjson REQUIRED)
find_package(utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(zstd REQUIRED)
# These come without a CMake package.
find_library(DUCKDB duckdb REQUIRED)
find_library(LIBEDIT edit REQUIRED)
find_library(RDKAFKA rdkafka REQUIRED)
# Its CMake package would look for each of its own dependencies.
find_library(ORC orc REQUIRED)

# Only these files get the compiler options of libprotobuf, and its generated header.
set(sparkplug_directory ${PROJECT_SOURCE_DIR}/src/ingest/payload/sparkplug)
file(GLOB sparkplug_sources CONFIGURE_DEPENDS ${sparkplug_directory}/*.cc)
add_library(calve_sparkplug OBJECT ${sparkplug_sources})
protobuf_generate(TARGET calve_sparkplug PROTOS ${sparkplug_directory}/sparkplug.proto APPEND_PATH)
target_include_directories(calve_sparkplug PRIVATE include src)
target_include_directories(calve_sparkplug SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(calve_sparkplug PRIVATE protobuf::libprotobuf)

# The console is bundled in the build directory, and src/console/ embeds the result.
set(web ${PROJECT_BINARY_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/src/*)
add_custom_command(OUTPUT ${web}/.installed DEPENDS web/package.json
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/web/package.json ${web}/package.json
  COMMAND npm install --prefix ${web} --silent --no-audit --no-fund --no-package-lock --ignore-scripts
  COMMAND ${CMAKE_COMMAND} -E touch ${web}/.installed)
add_custom_command(OUTPUT ${web}/console.js ${web}/console.css DEPENDS ${web}/.installed ${web_sources}
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${web}/node_modules ${web}/node_modules/.bin/esbuild
    ${PROJECT_SOURCE_DIR}/web/src/main.tsx --bundle --minify --format=esm --jsx=automatic
    --jsx-import-source=preact --tsconfig-raw={} --log-level=warning --outfile=${web}/console.js
  VERBATIM)
set_source_files_properties(src/console/console.cc PROPERTIES
  OBJECT_DEPENDS "${web}/console.js;${web}/console.css" COMPILE_DEFINITIONS CALVE_WEB_DIRECTORY="${web}")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli/|sql/duckdb/|ingest/payload/sparkplug/|api/client.cc)")
add_library(calve_core STATIC ${core_sources} $<TARGET_OBJECTS:calve_sparkplug>)
compile_by_folder(calve_core)
set_target_properties(calve_core PROPERTIES CXX_VISIBILITY_PRESET default)
target_compile_options(calve_core PRIVATE -fno-semantic-interposition)
target_include_directories(calve_core PUBLIC include src)
target_compile_definitions(calve_core PUBLIC CALVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(calve_core
  PUBLIC Arrow::arrow_shared Parquet::parquet_shared nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE AdbcDriverManager::adbc_driver_manager_shared Azure::azure-identity CURL::libcurl
          Iconv::Iconv ODBC::ODBC OpenSSL::SSL PostgreSQL::PostgreSQL SQLite3::SQLite3 aws-cpp-sdk-core
          httplib::httplib libdeflate::libdeflate_shared pugixml::pugixml roaring::roaring simdjson::simdjson
          utf8proc::utf8proc yaml-cpp::yaml-cpp zstd::libzstd_shared ${CMAKE_DL_LIBS} anl
          $<LINK_ONLY:protobuf::libprotobuf> ${ORC} ${RDKAFKA})

# The fronts share one copy of the core. The simulator and the fuzzer link it statically, since they
# replace some of what it calls.
add_library(calve_shared SHARED src/sql/engine.h)
target_link_libraries(calve_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,calve_core>")
target_link_options(calve_shared PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(calve_shared PROPERTIES OUTPUT_NAME calve_core LINKER_LANGUAGE CXX
  BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN")
add_library(calve_front INTERFACE)
target_link_libraries(calve_front INTERFACE calve_shared $<COMPILE_ONLY:calve_core>
  Arrow::arrow_shared Threads::Threads)

# Loading DuckDB takes 25 ms, so the core opens this module only when a statement needs it.
file(GLOB_RECURSE duckdb_sources CONFIGURE_DEPENDS src/sql/duckdb/*.cc)
add_library(calve_duckdb MODULE ${duckdb_sources})
compile_by_folder(calve_duckdb)
target_link_libraries(calve_duckdb PRIVATE calve_front ${DUCKDB})
file(STRINGS environment.yml duckdb_line REGEX "libduckdb=")
string(REGEX MATCH "[0-9.]+" duckdb_version "${duckdb_line}")
target_compile_definitions(calve_duckdb PRIVATE CALVE_DUCKDB_VERSION="${duckdb_version}")
target_link_options(calve_duckdb PRIVATE LINKER:--no-undefined)
set_target_properties(calve_duckdb PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS calve_duckdb LIBRARY DESTINATION lib)

if(CALVE_PYTHON)
  add_subdirectory(python)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cc)
add_executable(calve ${cli_sources})
compile_by_folder(calve)
target_link_libraries(calve PRIVATE calve_front CLI11::CLI11 ${LIBEDIT})
set_target_properties(calve PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS calve)

# The library of include/calve. It hides the core, so its users need none of calve's dependencies.
add_library(calve_library SHARED src/api/client.cc src/base/error.cc)
target_sources(calve_library PUBLIC FILE_SET HEADERS BASE_DIRS include
  FILES include/calve/client.h include/calve/error.h)
target_link_libraries(calve_library PRIVATE $<BUILD_LOCAL_INTERFACE:calve_front>)
target_compile_features(calve_library PUBLIC cxx_std_20)
set_target_properties(calve_library PROPERTIES
  OUTPUT_NAME calve EXPORT_NAME calve INSTALL_RPATH "$ORIGIN"
  SOVERSION "${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}")
install(TARGETS calve_library calve_shared EXPORT calve FILE_SET HEADERS)
install(EXPORT calve NAMESPACE calve:: FILE calveConfig.cmake DESTINATION lib/cmake/calve)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(calveConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/calveConfigVersion.cmake" DESTINATION lib/cmake/calve)

if(CALVE_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*_test.cc)
  add_executable(calve_tests ${test_sources} tests/support/core.cc)
  compile_by_folder(calve_tests)
  target_include_directories(calve_tests PRIVATE tests)
  target_compile_options(calve_tests PRIVATE -O0)
  target_link_libraries(calve_tests PRIVATE calve_front calve_library Parquet::parquet_shared
    roaring::roaring GTest::gtest_main)
  add_dependencies(calve_tests calve_duckdb)

  file(GLOB sim_sources CONFIGURE_DEPENDS tests/sim/*.cc)
  add_executable(calve_sim ${sim_sources})
  compile_by_folder(calve_sim)
  target_compile_options(calve_sim PRIVATE -O1)
  target_link_libraries(calve_sim PRIVATE calve_core)
  target_link_options(calve_sim PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/tests/sim/exports.map")

  add_subdirectory(tests/fuzz)

  add_executable(calve_steady_ingest bench/steady_ingest.cc)
  target_link_libraries(calve_steady_ingest PRIVATE calve_core)
  add_executable(calve_drop_kafka bench/drop_kafka.cc)
  target_link_libraries(calve_drop_kafka PRIVATE ${RDKAFKA})
endif()
