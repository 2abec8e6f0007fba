#pragma once

#include <zlib.h>

#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {

// Compresses into a Sink, in bounded memory. Equal input gives equal output.
class GzipSink {
 public:
  explicit GzipSink(Sink& out);
  GzipSink(const GzipSink&) = delete;
  GzipSink& operator=(const GzipSink&) = delete;
  ~GzipSink() { deflateEnd(&stream_); }

  void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
  void finish() { compress("", Z_FINISH); }

 private:
  void compress(std::string_view bytes, int mode);

  Sink* out_;
  z_stream stream_{};
};

}  // namespace mprofiler::analyzer
