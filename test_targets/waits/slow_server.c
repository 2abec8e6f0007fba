// Usage: slow_server NAME listen ADDRESS [NEXT]    Prints its address, and answers each request after 100 ms, or once
//                                                  the server at NEXT has.
//        slow_server NAME ask|poll ADDRESS         Asks until its input ends, and then three more times. `poll` waits
//                                                  in poll, on two files.
// A request is the id of the client's thread.
// An ADDRESS is 127.0.0.1:PORT, [::1]:PORT or a path. Port 0 picks a free one.
#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "watcher.h"

union address {
  struct sockaddr any;
  struct sockaddr_in ipv4;
  struct sockaddr_in6 ipv6;
  struct sockaddr_un local;
};

static int open_socket(const char* text, int listens) {
  union address address = {.local = {AF_UNIX, ""}};
  socklen_t size = sizeof address.local;
  if (text[0] == '/') {
    strncpy(address.local.sun_path, text, sizeof address.local.sun_path - 1);
  } else if (text[0] == '[') {
    address.ipv6 = (struct sockaddr_in6){AF_INET6, htons(atoi(strrchr(text, ':') + 1)), 0, in6addr_loopback, 0};
  } else {
    address.ipv4 = (struct sockaddr_in){AF_INET, htons(atoi(strrchr(text, ':') + 1)), {htonl(INADDR_LOOPBACK)}, {0}};
  }
  const int file = socket(address.any.sa_family, SOCK_STREAM, 0);
  if (!listens) {
    require(connect(file, &address.any, size) == 0, "connect");
    return file;
  }
  require(bind(file, &address.any, size) == 0 && listen(file, 1) == 0, "listen");
  getsockname(file, &address.any, &size);
  if (text[0] == '/') dprintf(1, "%s\n", text);
  if (text[0] != '/') dprintf(1, "%s:%d\n", text[0] == '[' ? "[::1]" : "127.0.0.1", ntohs(address.ipv4.sin_port));
  return file;
}

static void ask(int server, pid_t client, int polls) {
  static int other = -1;
  require(write(server, &client, sizeof client) == sizeof client, "write");
  if (polls && other < 0) other = eventfd(0, 0);
  if (polls) poll((struct pollfd[]){{other, POLLIN, 0}, {server, POLLIN, 0}}, 2, -1);
  char answer;
  require(read(server, &answer, 1) == 1, "read");
}

static void serve(int listener, const char* next_address) {
  const int next = next_address != NULL ? open_socket(next_address, 0) : -1;
  const int client = accept(listener, NULL, NULL);
  for (pid_t asker; read(client, &asker, sizeof asker) == sizeof asker;) {
    next >= 0 ? ask(next, asker, 0) : keep_waiting(asker, 100);
    require(write(client, "!", 1) == 1, "write");
  }
}

static void keep_asking(int server, int polls) {
  while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) ask(server, gettid(), polls);
  for (int round = 0; round < 3; ++round) ask(server, gettid(), polls);
}

int main(int count, char** words) {
  require(count >= 4, "usage");
  name_thread(words[1]);
  if (strcmp(words[2], "listen") == 0) {
    serve(open_socket(words[3], 1), words[4]);
    return 0;
  }
  const int server = open_socket(words[3], 0);
  await_watcher();
  TIMED(words[1], keep_asking(server, strcmp(words[2], "poll") == 0));
}
