#include <algorithm>
#include <filesystem>
#include <utility>

#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include "base/arrays.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cowl/io.h"
#include "io/encoder.h"
#include "io/sink.h"
#include "io/value_text.h"

namespace cowl {
namespace {

/// Quotes the cell that `line` has from `start` on, if it needs that. An empty one does, or it would be null.
void QuoteCell(std::string& line, size_t start) {
  const std::string_view cell = std::string_view(line).substr(start);
  const auto is_special = [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r'; };
  // Quotes tell a reader that the spaces and these words are meant.
  const bool is_plain = !cell.empty() && cell.front() != ' ' && cell.back() != ' ' && cell != "NULL" &&
                        cell != "null" && cell != "\\N";
  if (is_plain && std::ranges::none_of(cell, is_special)) return;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  line.resize(start);
  line.append(quoted) += '"';
}

/// Makes a spreadsheet show the cell that `line` has from `start` on, where it would run it.
void GuardCell(std::string& line, size_t start) {
  const size_t first = line.find_first_not_of(' ', start);
  if (first != std::string::npos &&
      std::string_view("=+-@\t\r\n").find(line[first]) != std::string_view::npos)
    line.insert(start, 1, '\'');
}

/// Text for a person to see cannot drive the terminal. Text for a program stays as it is.
Status WriteText(Sink& out, const std::string& text) {
  return out.is_terminal() ? out.Write(Printable(text)) : out.Write(text);
}

class CsvEncoder final : public Encoder {
 public:
  CsvEncoder(const arrow::Schema& schema, Sink& out, bool guard_formulas) : out_(out) {
    for (const auto& field : schema.fields()) {
      const size_t start = header_.size();
      header_ += field->name();
      if (guard_formulas) GuardCell(header_, start);
      QuoteCell(header_, start);
      const arrow::Type::type id = field->type()->id();
      guarded_.push_back(guard_formulas && !arrow::is_numeric(id) && !arrow::is_decimal(id));
      header_ += ',';
    }
    if (!header_.empty()) header_.back() = '\n';
  }

  Status Write(const arrow::RecordBatch& batch) override {
    ARROW_RETURN_NOT_OK(WriteHeaderOnce());
    const arrow::ArrayVector& columns = batch.columns();
    std::string line;
    for (int64_t row = 0; row < batch.num_rows() && !columns.empty(); ++row) {
      line.clear();
      for (size_t i = 0; i < columns.size(); ++i) {
        if (!IsNullValue(*columns[i], row)) {
          const size_t start = line.size();
          AppendText(*columns[i], row, line);
          if (guarded_[i]) GuardCell(line, start);
          QuoteCell(line, start);
        }
        line += ',';
      }
      line.back() = '\n';
      ARROW_RETURN_NOT_OK(WriteText(out_, line));
    }
    return Status::OK();
  }

  Status Finish() override { return WriteHeaderOnce(); }

 private:
  Status WriteHeaderOnce() { return WriteText(out_, std::exchange(header_, {})); }

  Sink& out_;
  std::string header_;
  std::vector<bool> guarded_;
};

class JsonLinesEncoder final : public Encoder {
 public:
  JsonLinesEncoder(const arrow::Schema& schema, Sink& out) : out_(out) {
    for (const auto& field : schema.fields()) {
      std::string label = labels_.empty() ? "" : ",";
      AppendJsonString(field->name(), label);
      labels_.push_back(label + ':');
    }
  }

  Status Write(const arrow::RecordBatch& batch) override {
    const arrow::ArrayVector& columns = batch.columns();
    std::string line;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      line = "{";
      for (size_t i = 0; i < columns.size(); ++i) AppendJson(*columns[i], row, line.append(labels_[i]));
      ARROW_RETURN_NOT_OK(WriteText(out_, line.append("}\n")));
    }
    return Status::OK();
  }

  Status Finish() override { return Status::OK(); }

 private:
  Sink& out_;
  std::vector<std::string> labels_;
};

class ArrowEncoder final : public Encoder {
 public:
  explicit ArrowEncoder(std::shared_ptr<arrow::ipc::RecordBatchWriter> writer) : writer_(std::move(writer)) {}

  Status Write(const arrow::RecordBatch& batch) override { return writer_->WriteRecordBatch(batch); }
  Status Finish() override { return writer_->Close(); }

 private:
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

/// A row group is held in memory until it is full, so it ends by its bytes as well as by its rows.
class ParquetOutputEncoder final : public Encoder {
 public:
  explicit ParquetOutputEncoder(std::unique_ptr<parquet::arrow::FileWriter> writer)
      : writer_(std::move(writer)) {}

  Status Write(const arrow::RecordBatch& batch) override {
    constexpr int64_t kRowGroupBytes = 32 << 20;
    const int64_t bytes = SizeInBytes(batch);
    if (held_ > 0 && held_ + bytes > kRowGroupBytes) {
      ARROW_RETURN_NOT_OK(writer_->NewBufferedRowGroup());
      held_ = 0;
    }
    held_ += bytes;
    return writer_->WriteRecordBatch(batch);
  }
  Status Finish() override { return writer_->Close(); }

 private:
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  int64_t held_ = 0;
};

Result<std::unique_ptr<Encoder>> MakeEncoder(OutputFormat format, const SchemaPtr& schema,
                                             const std::shared_ptr<Sink>& sink, bool guard_formulas) {
  switch (format) {
    case OutputFormat::kCsv:
      return std::make_unique<CsvEncoder>(*schema, *sink, guard_formulas);
    case OutputFormat::kJsonLines:
      return std::make_unique<JsonLinesEncoder>(*schema, *sink);
    case OutputFormat::kParquet: {
      const auto properties = parquet::WriterProperties::Builder()
                                  .compression(arrow::Compression::SNAPPY)
                                  ->max_row_group_length(1 << 18)
                                  ->build();
      ARROW_ASSIGN_OR_RAISE(auto writer, parquet::arrow::FileWriter::Open(
                                             *schema, arrow::default_memory_pool(), sink, properties));
      return std::make_unique<ParquetOutputEncoder>(std::move(writer));
    }
    case OutputFormat::kArrow: {
      ARROW_ASSIGN_OR_RAISE(auto writer, arrow::ipc::MakeStreamWriter(sink, schema));
      return std::make_unique<ArrowEncoder>(std::move(writer));
    }
    default:
      return MakeTableEncoder(*schema, *sink);
  }
}

Result<OutputFormat> FormatOfFile(const std::string& path) {
  const std::string extension = Lower(std::filesystem::path(path).extension().string());
  if (path.empty() || extension == ".txt") return OutputFormat::kTable;
  if (extension == ".csv") return OutputFormat::kCsv;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json")
    return OutputFormat::kJsonLines;
  if (extension == ".parquet") return OutputFormat::kParquet;
  if (extension == ".arrow" || extension == ".arrows") return OutputFormat::kArrow;
  return InvalidInput("the name ", Quoted(path), " does not end in .csv, .jsonl, .parquet, .arrow or .txt, ",
                      "so the format must be given");
}

Status Drain(arrow::RecordBatchReader& rows, Encoder& encoder, Sink& sink, int64_t& count) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, rows.Next());
    if (!batch) break;
    ARROW_RETURN_NOT_OK(encoder.Write(*batch));
    ARROW_RETURN_NOT_OK(sink.Flush());
    count += batch->num_rows();
  }
  ARROW_RETURN_NOT_OK(encoder.Finish());
  return sink.Commit();
}

}  // namespace

std::vector<std::string> OutputFormatNames() { return {"table", "csv", "jsonl", "parquet", "arrow"}; }

Result<OutputFormat> ParseOutputFormat(std::string_view name) {
  const auto names = OutputFormatNames();
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    return InvalidInput("the format ", Quoted(name), " is not one of ", Join(names, ", "));
  return static_cast<OutputFormat>(found - names.begin());
}

Result<OutputResult> WriteOutput(const Rows& rows, const OutputOptions& options) {
  const std::string path = options.path == "-" ? "" : options.path;
  ARROW_ASSIGN_OR_RAISE(const auto format, options.format ? *options.format : FormatOfFile(path));
  ARROW_ASSIGN_OR_RAISE(const auto sink, Sink::Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto encoder,
                        MakeEncoder(format, rows->schema(), sink, options.guard_formulas));
  OutputResult result;
  const Status status = Guarded([&] { return Drain(*rows, *encoder, *sink, result.rows); });
  sink->Abandon();
  result.complete = status.ok();
  if (!status.ok() && !sink->reader_left()) return status;
  return result;
}

}  // namespace cowl
