find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind 2.12 CONFIG REQUIRED HINTS "${Python_SITEARCH}/nanobind/cmake")

file(GLOB module_sources CONFIGURE_DEPENDS src/*.cc)
# With Python 3.12 or later, this makes one module for all of those.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP ${module_sources})
compile_by_folder(_core)
target_link_libraries(_core PRIVATE calve_front)

# The build tree holds an importable package, whose Python files are links to the source.
set(package "${CMAKE_CURRENT_BINARY_DIR}/calve")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/calve" calve/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/calve/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()
set_target_properties(_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${package}"
  INSTALL_RPATH "$ORIGIN/../../..")

set(destination "lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/calve")
install(TARGETS _core LIBRARY DESTINATION "${destination}")
install(DIRECTORY calve/ DESTINATION "${destination}" PATTERN __pycache__ EXCLUDE)
