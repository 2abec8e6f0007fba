// Two children save a snapshot while the parent goes on writing, so they are left with the old copy of its pages.
// Culprit: add_account.
#include <sys/wait.h>
#include <array>
#include <memory>
#include <vector>

#include "../fragmentation/probe.h"

struct Account {
  std::array<long, 64> balances{};
};

SITE void add_account(std::vector<std::unique_ptr<Account>>& accounts) {
  accounts.push_back(std::make_unique<Account>());
}

int main(int /*argc*/, char** argv) {
  constexpr size_t kAccounts = 100'000;
  std::vector<std::unique_ptr<Account>> accounts;
  accounts.reserve(kAccounts);
  while (accounts.size() < kAccounts) add_account(accounts);

  int started[2], quit[2];
  char byte = 0;
  if (pipe(started) != 0 || pipe(quit) != 0) abort();
  for (int saver = 0; saver < 2; ++saver) {
    if (fork() == 0) {
      close(quit[1]);
      const std::vector<char> buffer(4096);
      _exit(write(started[1], buffer.data(), 1) == 1 && read(quit[0], &byte, 1) == 0 ? 0 : 1);
    }
    if (read(started[0], &byte, 1) != 1) abort();
  }
  for (size_t index = 0; index < kAccounts / 4 * 3 && has_flag(argv, "fixed") == 0; ++index)
    ++accounts[index]->balances[0];
  report(argv, 0);
  close(quit[1]);
  while (wait(nullptr) > 0) continue;
}
