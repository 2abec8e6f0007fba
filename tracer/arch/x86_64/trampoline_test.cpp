#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>

#include "tracer/arch/x86_64/code.h"

namespace mprofiler::tracer {
namespace {

using namespace std::string_literals;

// Runs machine code in this process, before and after it is wrapped.
class TrampolineTest : public testing::Test {
 protected:
  static constexpr size_t kBytes = 4096, kTrampolineOffset = 1024;

  ~TrampolineTest() override { munmap(page_, kBytes); }

  std::optional<Trampoline> wrap(const std::string& function, const std::string& beyond) {
    const std::string code = function + beyond;
    code.copy(page_, code.size());
    const auto address = reinterpret_cast<uint64_t>(page_);
    return build_trampoline({address, code, function.size(), true, true}, address + kTrampolineOffset);
  }

  void expect_same_results(const std::string& function, const std::string& beyond = "") {
    const auto trampoline = wrap(function, beyond);
    if (!trampoline) FAIL() << "it was refused";
    const auto call = reinterpret_cast<long (*)(long)>(page_);
    const long of_zero = call(0), of_seven = call(7);
    trampoline->code.copy(page_ + kTrampolineOffset, kTrampolineBytes);
    trampoline->entry_jump.copy(page_, kEntryJumpBytes);
    EXPECT_EQ(call(0), of_zero);
    EXPECT_EQ(call(7), of_seven);
  }

  char* page_ =
      static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(TrampolineTest, MovesAConditionalJump) {
  // test rdi, rdi; jz +5; lea rax, [rdi+1]; ret; mov eax, 42; ret
  expect_same_results("\x48\x85\xff\x74\x05\x48\x8d\x47\x01\xc3\xb8\x2a\0\0\0\xc3"s);
}

TEST_F(TrampolineTest, MovesARelativeOperand) {
  // imul rax, [rip+1], 3; ret; and the number
  expect_same_results("\x48\x6b\x05\x01\0\0\0\x03\xc3"s, "\x11\0\0\0\0\0\0\0"s);
}

TEST_F(TrampolineTest, MovesACall) {
  // push rbx; call +2; pop rbx; ret; and a function that gives its return address
  expect_same_results("\x53\xe8\x02\0\0\0\x5b\xc3"s, "\x48\x8b\x04\x24\xc3"s);
}

TEST_F(TrampolineTest, MovesACallThroughASlot) {
  // push rbx; call [rip+2]; pop rbx; ret; the slot; and a function that gives its return address
  const char* const callee = page_ + 17;
  expect_same_results("\x53\xff\x15\x02\0\0\0\x5b\xc3"s,
                      std::string(reinterpret_cast<const char*>(&callee), sizeof callee) + "\x48\x8b\x04\x24\xc3"s);
}

TEST_F(TrampolineTest, UsesThePaddingBehindAShortFunction) {
  expect_same_results("\x89\xf8\xc3"s, "\x0f\x1f\x44\0\0"s);
  EXPECT_FALSE(wrap("\x89\xf8\xc3"s, "\x31\xc0\xc3"s));
}

TEST_F(TrampolineTest, RefusesALoopIntoTheFirstBytes) {
  // xor eax, eax; again: inc rax; dec rdi; jg again; ret
  EXPECT_FALSE(wrap("\x31\xc0\x48\xff\xc0\x48\xff\xcf\x7f\xf8\xc3"s, ""));
}

TEST(Instruction, HasTheLengthThatTheAssemblerGaveIt) {
  for (const std::string& code : {
           "\xf3\x0f\x1e\xfa"s,                          // endbr64
           "\x64\x48\x8b\x04\x25\x28\0\0\0"s,            // mov rax, fs:0x28
           "\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08"s,  // movabs rax, ...
           "\x66\xc7\x44\x24\x08\x01\0"s,                // mov word [rsp+8], 1
           "\x48\x81\xec\0\x01\0\0"s,                    // sub rsp, 256
           "\xf6\x47\xf8\x02"s,                          // test byte [rdi-8], 2
           "\x48\xf7\xe6"s,                              // mul rsi
           "\xf0\x48\x0f\xc1\x05\x10\0\0\0"s,            // lock xadd [rip+16], rax
           "\xc5\xf9\xef\xc0"s,                          // vpxor xmm0, xmm0, xmm0
           "\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"s,        // nop
       }) {
    EXPECT_EQ(decode_instruction(code + "\x90\x90").value_or(Instruction()).length, code.size());
    EXPECT_FALSE(decode_instruction(code.substr(0, code.size() - 1)));
  }
}

}  // namespace
}  // namespace mprofiler::tracer
