// Holds the nftables tables of one run's taps.
//
// A table with the `owner` flag can be changed only through the netlink socket that made it, and `nft flush ruleset`
// passes it by. It goes when that socket closes. So this process keeps the socket, outlives the agent, and ends once the
// taps are gone.
//
// Usage: rule-holder TAP...
//
// A script ends with a NUL. It applies one from its standard input, and only then listens on rules.sock in its folder and
// closes its standard error. So a holder that answers has its rules in force. Its latest client may send more scripts.
// The answer to each is nftables' complaint, which is empty if there is none, and a NUL.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { TICK_MS = 1000 };

static void *library, *nft;

// The library comes with the `nft` program, and its headers do not.
static void *function(const char *name) {
  void *found = dlsym(library, name);
  if (!found) errx(1, "%s", dlerror());
  return found;
}

static const char *apply(const char *script) {
  int status = ((int (*)(void *, const char *))function("nft_run_cmd_from_buffer"))(nft, script);
  const char *complaint = ((const char *(*)(void *))function("nft_ctx_get_error_buffer"))(nft);
  return status == 0 ? "" : *complaint ? complaint : "no reason was given";
}

static void open_nftables(void) {
  if (!(library = dlopen("libnftables.so.1", RTLD_NOW))) errx(1, "%s", dlerror());
  nft = ((void *(*)(unsigned))function("nft_ctx_new"))(0);
  if (!nft || ((int (*)(void *))function("nft_ctx_buffer_error"))(nft)) errx(1, "cannot open nftables");
}

static int open_door(void) {
  struct sockaddr_un address = {AF_UNIX, "rules.sock"};
  int door = socket(AF_UNIX, SOCK_STREAM, 0);
  umask(0077);
  unlink(address.sun_path);
  if (bind(door, (struct sockaddr *)&address, sizeof address) || listen(door, SOMAXCONN)) err(1, "cannot listen");
  return door;
}

// Gives NULL for half a script, from an agent that died.
static const char *read_script(FILE *from) {
  static char *script;
  static size_t capacity;
  ssize_t length = getdelim(&script, &capacity, '\0', from);
  return length > 0 && script[length - 1] == '\0' ? script : NULL;
}

// Says whether to keep the connection.
static int serve(FILE *client) {
  const char *script = read_script(client);
  if (!script) return 0;
  const char *answer = apply(script);
  return send(fileno(client), answer, strlen(answer) + 1, MSG_NOSIGNAL) > 0;
}

static int any_exists(int door, char **taps) {
  for (; *taps; taps++) {
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", *taps);
    if (ioctl(door, SIOCGIFINDEX, &request) == 0 || errno != ENODEV) return 1;
  }
  return 0;
}

// It frees next to no memory, and its death would leave a guest unfiltered. Not every root may ask for this.
static void avoid_oom_killer(void) {
  FILE *score = fopen("/proc/self/oom_score_adj", "w");
  if (score) fputs("-1000", score), fclose(score);
}

int main(int argc, char **argv) {
  program_invocation_short_name = "rule-holder";
  const char *script = argc > 1 ? read_script(stdin) : NULL;
  if (!script) errx(2, "usage: rule-holder TAP... <SCRIPT");
  avoid_oom_killer();
  open_nftables();
  const char *complaint = apply(script);
  if (*complaint) return fputs(complaint, stderr), 1;
  int door = open_door();
  if (!freopen("/dev/null", "w", stderr)) return 1;

  for (FILE *client = NULL; any_exists(door, argv + 1);) {
    struct pollfd ready[] = {{door, POLLIN, 0}, {client ? fileno(client) : -1, POLLIN, 0}};
    if (poll(ready, 2, TICK_MS) <= 0 || (ready[1].revents && serve(client))) continue;
    if (client) fclose(client);
    client = ready[0].revents ? fdopen(accept(door, NULL, NULL), "r") : NULL;
  }
  // The tables go before the client sees its connection close.
  ((void (*)(void *))function("nft_ctx_free"))(nft);
}
