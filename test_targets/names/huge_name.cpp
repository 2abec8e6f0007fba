// Allocates 1,000,000 bytes in `subscribe` and 2,000 in `Channel::open`. Their symbols are short, but their demangled
// names double with each level of nesting, and would take hundreds of megabytes.
#include <cstdlib>

#ifndef DEPTH
#define DEPTH 25
#endif

template <class First, class Second>
struct Then {};

template <int kDepth>
struct Chain {
  using Type = Then<typename Chain<kDepth - 1>::Type, typename Chain<kDepth - 1>::Type>;
};

template <>
struct Chain<0> {
  using Type = int;
};

void* volatile kept;

template <class Event>
__attribute__((noinline)) void subscribe(Event* /*unused*/) {
  for (int count = 0; count < 10; ++count) kept = malloc(100000);
}

template <class Event>
struct Channel {
  __attribute__((noinline)) static void open() { kept = malloc(2000); }
};

int main() {
  subscribe(static_cast<Chain<DEPTH>::Type*>(nullptr));
  Channel<Chain<DEPTH>::Type>::open();
}
