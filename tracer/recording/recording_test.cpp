#include "tracer/recording/recording.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "logformat/log/log_reader.h"

namespace mprofiler::tracer {
namespace {

TEST(Recording, ItsTraceOpensAsSoonAsItHasBegun) {
  const Descriptor file(memfd_create("log", MFD_CLOEXEC));
  const Recording recording({}, {"test"}, Descriptor(dup(file.get())));
  const logformat::LogReader log("/proc/self/fd/" + std::to_string(file.get()));
  EXPECT_EQ(log.count(logformat::RecordingStart::kKind), 1U);
}

}  // namespace
}  // namespace mprofiler::tracer
