#include "analyzer/commands/export/gzip_sink.h"

#include <new>

namespace mprofiler::analyzer {

GzipSink::GzipSink(Sink& out) : out_(&out) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16, kMemoryLevel = 8;
  if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWithGzipHeader, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
}

void GzipSink::compress(std::string_view bytes, int mode) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = bytes.size();
  do {
    char buffer[1 << 14];
    stream_.next_out = reinterpret_cast<Bytef*>(buffer);
    stream_.avail_out = sizeof buffer;
    deflate(&stream_, mode);
    out_->write({buffer, sizeof buffer - stream_.avail_out});
  } while (stream_.avail_out == 0);
}

}  // namespace mprofiler::analyzer
