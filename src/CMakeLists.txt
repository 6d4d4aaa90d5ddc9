# The layers, lowest first. Each includes only those before it, which scripts/layers.py checks against these lists.
set(core_layers base storage format table timeline slices merge metadata scan index write services distributed io catalog api)
set(upper_layers sql ingest)

list(TRANSFORM core_layers APPEND "/*.cc" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${patterns})

add_library(cowl_core STATIC ${core_sources})
cowl_compile_together(cowl_core)
target_include_directories(cowl_core PUBLIC "${PROJECT_SOURCE_DIR}/include" PRIVATE .)
target_link_libraries(cowl_core
  PUBLIC Arrow::arrow_shared
  PRIVATE ArrowCompute::arrow_compute_shared Parquet::parquet_shared absl::crc32c absl::flat_hash_map absl::strings absl::time fmt::fmt
          nlohmann_json::nlohmann_json roaring::roaring Threads::Threads utf8proc::utf8proc ZLIB::ZLIB ${DEFLATE_LIBRARY} ${ORC_LIBRARY} ${CMAKE_DL_LIBS})

target_link_libraries(cowl_core PRIVATE OpenSSL::Crypto)  # For the MD5 in the metadata table's keys.
target_link_libraries(cowl_core PRIVATE Iconv::Iconv)  # For input that is not in UTF-8.

include("${PROJECT_SOURCE_DIR}/cmake/thrift.cmake")
target_link_libraries(cowl_core PRIVATE cowl_thrift)

# Spark SQL on top of the core, and ingest on top of that. They load DuckDB and librdkafka at first use, so nothing
# links to those.
list(TRANSFORM upper_layers APPEND "/*.cc" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sql_sources CONFIGURE_DEPENDS ${patterns})
add_library(cowl_sql STATIC ${sql_sources})
cowl_compile_together(cowl_sql)
target_include_directories(cowl_sql PRIVATE .)
target_link_libraries(cowl_sql PUBLIC cowl_core PRIVATE absl::flat_hash_map absl::strings absl::time fmt::fmt Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
