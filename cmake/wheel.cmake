# Where the libraries come from when pip builds a wheel, with the system's compiler.
#
# Arrow and Parquet are the pyarrow wheel's, so that a process has one copy of them. The others are conda-forge's, as
# pinned in environment.yml; scripts/bundle.py copies them into the wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

if(DEFINED ENV{COWL_CACHE})
  set(cache "$ENV{COWL_CACHE}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(cache "$ENV{XDG_CACHE_HOME}/cowl")
else()
  set(cache "$ENV{HOME}/.cache/cowl")
endif()
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env --unset=PYTHONPATH "COWL_CACHE=${cache}" "PATH=$ENV{PATH}:${python_folder}"
          bash "${PROJECT_SOURCE_DIR}/scripts/setup.sh" wheel_libraries
  COMMAND_ERROR_IS_FATAL ANY)
set(COWL_WHEEL_LIBRARIES "${cache}/wheel-libraries")
list(PREPEND CMAKE_PREFIX_PATH "${COWL_WHEEL_LIBRARIES}")
set(CMAKE_CXX_COMPILER_LAUNCHER "${COWL_WHEEL_LIBRARIES}/bin/ccache" "cache_dir=${cache}/ccache"
    "base_dir=${PROJECT_SOURCE_DIR}" hash_dir=false)
set(CMAKE_SKIP_RPATH ON)
# What those libraries need of a newer libstdc++ is supplied when they are bundled.
add_link_options(LINKER:--allow-shlib-undefined)

# pip unpacks these into a new folder each time. Under steady names, ccache knows their files again.
foreach(package IN ITEMS nanobind pyarrow)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import ${package}; print(${package}.__path__[0], end='')"
    OUTPUT_VARIABLE folder COMMAND_ERROR_IS_FATAL ANY)
  file(CREATE_LINK "${folder}" "${PROJECT_BINARY_DIR}/${package}" SYMBOLIC)
endforeach()
set(nanobind_DIR "${PROJECT_BINARY_DIR}/nanobind/cmake")

function(cowl_pyarrow_library target name)
  file(GLOB file "${PROJECT_BINARY_DIR}/pyarrow/lib${name}.so.*")
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${file}" INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_BINARY_DIR}/pyarrow/include")
endfunction()

cowl_pyarrow_library(Arrow::arrow_shared arrow)
cowl_pyarrow_library(ArrowCompute::arrow_compute_shared arrow_compute)
cowl_pyarrow_library(Parquet::parquet_shared parquet)

function(cowl_install_wheel)
  install(TARGETS cowl_python LIBRARY DESTINATION cowl)
  install(TARGETS cowl RUNTIME DESTINATION cowl/_bin)
  install(CODE "
    execute_process(
      COMMAND [[${Python_EXECUTABLE}]] [[${PROJECT_SOURCE_DIR}/scripts/bundle.py]] \"\${CMAKE_INSTALL_PREFIX}/cowl\"
              [[${COWL_WHEEL_LIBRARIES}]] [[${CMAKE_CXX_COMPILER}]]
      COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES python/cowl_command.py DESTINATION .)
endfunction()
