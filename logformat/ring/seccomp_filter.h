// Works out what a seccomp filter would answer to a call, without making the call.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstddef>
#include <span>

#include "logformat/ring/shim_calls.h"
#include "logformat/support/processor.h"

namespace mprofiler::ring {

// What a system call of the program's asks of seccomp.
struct SeccompRequest {
  bool is_strict = false;
  uintptr_t filter = 0;  // the address of a sock_fprog
  bool reaches_all_threads = false;

  explicit operator bool() const { return is_strict || filter != 0; }
};

// Libraries learn what the kernel offers from calls that must fail, such as one without a filter. Those ask nothing.
constexpr SeccompRequest find_seccomp_request(long number, uint32_t operation, uintptr_t second, uintptr_t third) {
  if (number == SYS_prctl && operation == PR_SET_SECCOMP) {
    return {.is_strict = second == SECCOMP_MODE_STRICT, .filter = second == SECCOMP_MODE_FILTER ? third : 0};
  }
  if (number != SYS_seccomp) return {};
  const auto flags = static_cast<uint32_t>(second);
  return {.is_strict = operation == SECCOMP_SET_MODE_STRICT && flags == 0,
          .filter = operation == SECCOMP_SET_MODE_FILTER ? third : 0,
          .reaches_all_threads = (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0};
}

class FilterRun {
 public:
  // A program that the kernel would not accept counts as one that kills.
  FilterRun(std::span<const sock_filter> program, const ShimCall& call) : call_(call) {
    for (size_t next = 0; next < program.size(); ++next) {
      const sock_filter step = program[next];
      if (BPF_CLASS(step.code) == BPF_RET) {
        action_ = (BPF_RVAL(step.code) == BPF_A ? accumulator_ : step.k) & SECCOMP_RET_ACTION_FULL;
        break;
      }
      next += perform(step);
    }
  }

  // For every value that the call's varying arguments can have.
  bool surely_allows() const { return !has_guessed_ && (action_ == SECCOMP_RET_ALLOW || action_ == SECCOMP_RET_LOG); }
  // With zero for the varying arguments.
  bool kills() const {
    return action_ == SECCOMP_RET_KILL_PROCESS || action_ == SECCOMP_RET_KILL_THREAD || action_ == SECCOMP_RET_TRAP;
  }

 private:
  // Returns how many steps to skip.
  uint32_t perform(sock_filter step) {
    const uint32_t operand = BPF_SRC(step.code) == BPF_X ? index_ : step.k;
    switch (BPF_CLASS(step.code)) {
      case BPF_LD:
        accumulator_ = load(step);
        break;
      case BPF_LDX:
        index_ = load(step);
        break;
      case BPF_ST:
        scratch_[step.k % BPF_MEMWORDS] = accumulator_;
        break;
      case BPF_STX:
        scratch_[step.k % BPF_MEMWORDS] = index_;
        break;
      case BPF_ALU:
        accumulator_ = calculate(BPF_OP(step.code), accumulator_, operand);
        break;
      case BPF_JMP:
        if (BPF_OP(step.code) == BPF_JA) return step.k;
        return holds(BPF_OP(step.code), accumulator_, operand) ? step.jt : step.jf;
      default:
        if (BPF_MISCOP(step.code) == BPF_TAX) index_ = accumulator_;
        if (BPF_MISCOP(step.code) == BPF_TXA) accumulator_ = index_;
    }
    return 0;
  }

  uint32_t load(sock_filter step) {
    if (BPF_MODE(step.code) == BPF_IMM) return step.k;
    if (BPF_MODE(step.code) == BPF_LEN) return sizeof(seccomp_data);
    if (BPF_MODE(step.code) == BPF_MEM) return scratch_[step.k % BPF_MEMWORDS];
    if (step.k == offsetof(seccomp_data, nr)) return call_.number;
    if (step.k == offsetof(seccomp_data, arch)) return kSeccompArchitecture;
    const size_t argument = (step.k - offsetof(seccomp_data, args)) / sizeof(uint64_t);
    if (argument < call_.arguments.size() && call_.arguments[argument] != kAny) {
      return call_.arguments[argument] >> (step.k % sizeof(uint64_t) * 8);
    }
    has_guessed_ = true;  // a varying argument, or the address of the calling instruction
    return 0;
  }

  static uint32_t calculate(uint16_t operation, uint32_t left, uint32_t right) {
    switch (operation) {
      case BPF_ADD:
        return left + right;
      case BPF_SUB:
        return left - right;
      case BPF_MUL:
        return left * right;
      case BPF_DIV:
        return right != 0 ? left / right : 0;
      case BPF_OR:
        return left | right;
      case BPF_AND:
        return left & right;
      case BPF_XOR:
        return left ^ right;
      case BPF_LSH:
        return left << right % 32;
      case BPF_RSH:
        return left >> right % 32;
      default:
        return -left;
    }
  }

  static bool holds(uint16_t condition, uint32_t left, uint32_t right) {
    if (condition == BPF_JEQ) return left == right;
    if (condition == BPF_JGT) return left > right;
    return condition == BPF_JGE ? left >= right : (left & right) != 0;
  }

  const ShimCall& call_;
  uint32_t accumulator_ = 0, index_ = 0;
  uint32_t scratch_[BPF_MEMWORDS] = {};
  uint32_t action_ = SECCOMP_RET_KILL_PROCESS;
  bool has_guessed_ = false;
};

inline CallSet calls_forbidden_by(std::span<const sock_filter> program) {
  CallSet forbidden = only_call(kUnlistedCall);
  for (unsigned index = 0; index < kUnlistedCall; ++index) {
    if (!FilterRun(program, kShimCalls[index]).surely_allows()) forbidden |= only_call(index);
  }
  return forbidden;
}

}  // namespace mprofiler::ring
