# `make fuzz` builds this under the sanitizers, so it compiles the parsers alone and not the whole library.
set(parsers
  base/arrays base/errors base/parallel base/random base/text timeline/commit_metadata timeline/documents
  format/avro_block format/avro_decoder format/avro_encoder format/avro_schema format/avro_to_arrow
  format/avro_type format/avro_value format/base64 format/bloom_filter format/bloom_hash format/column_buffers
  format/delete_block format/hfile_reader format/hfile_writer format/java_value format/kryo format/log_file
  format/properties format/snappy_decoder format/snappy_encoder format/utf8)
list(TRANSFORM parsers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cc")

if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  add_executable(fuzz main.cc targets.cc ${parsers})
else()
  add_executable(fuzz main.cc targets.cc)
  target_link_libraries(fuzz PRIVATE cowl_core)
endif()
cowl_compile_together(fuzz)
# Instrumented code takes long to optimize, and the inputs are small.
target_compile_options(fuzz PRIVATE -O0)
target_compile_definitions(fuzz PRIVATE _GLIBCXX_ASSERTIONS COWL_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_include_directories(fuzz PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src" ../unit)
target_link_libraries(fuzz PRIVATE ArrowCompute::arrow_compute_shared Parquet::parquet_shared absl::crc32c fmt::fmt
                      nlohmann_json::nlohmann_json roaring::roaring ZLIB::ZLIB)
