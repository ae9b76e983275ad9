// Holds a host's lease, and is the parent of its `ha` guests.
//
// Safety needs none of this loop to run. The lease is a kernel timer that sends this process SIGKILL, and the kernel
// sends SIGKILL to each child when this process dies. So a watchdog that is frozen, swapped out or buggy can only
// fail to renew.
//
// Usage: watchdog UNTIL_MS [DEVICE]. Times are on CLOCK_BOOTTIME. It reads lines from watchdog.sock in its folder:
//
//   renew UNTIL_MS    Extends the lease, and never shortens it.
//   epoch JSON        These three are kept for the lease renewer. `beating` is dropped when its sender hangs up.
//   slot JSON
//   beating JSON
//   device PATH       Feeds this device from now on, and disarms the one before. With an empty PATH it feeds none.
//   ask               Answers with a line of JSON.
//   surrender         Dies now.
//   spawn             The connection passes to a new child: see become_guest.
//
// SIGTERM ends it too. If it has no guests then, it disarms DEVICE.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/watchdog.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PEERS = 256, LINE_BYTES = 512, COMMAND_BYTES = 1 << 20, MAX_WORDS = 4096, TICK_MS = 250, DEVICE_SECONDS = 3 };

static struct pollfd peers[MAX_PEERS];  // peers[0] listens.
static struct { char text[LINE_BYTES]; size_t length; } unread[MAX_PEERS];
static char epoch[LINE_BYTES] = "null", slot[LINE_BYTES] = "null", beating[LINE_BYTES] = "null";
static char device_path[LINE_BYTES];
static int beater, device = -1;
static timer_t lease;
static long long until_ms;
static volatile sig_atomic_t is_leaving;

static void note_leaving(int number) { is_leaving = number; }

static void renew(long long ms) {
  if (ms <= until_ms) return;
  struct itimerspec end = {.it_value = {ms / 1000, ms % 1000 * 1000000}};
  if (timer_settime(lease, TIMER_ABSTIME, &end, NULL)) err(1, "cannot set its timer");
  until_ms = ms;
}

static int disarm(void) { return device < 0 || write(device, "V", 1) == 1; }

// Says whether it feeds what was asked for. Its guests must outlive a failure here.
static int use_device(const char *path) {
  if (device >= 0 && !strcmp(path, device_path)) return 1;
  if (!disarm()) return warn("cannot disarm %s", device_path), 0;
  close(device);
  snprintf(device_path, sizeof device_path, "%s", path);
  device = *path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
  if (*path && device < 0) return warn("cannot open %s", path), 0;
  if (*path && ioctl(device, WDIOC_SETTIMEOUT, &(int){DEVICE_SECONDS})) warn("%s keeps its own timeout", path);
  return 1;
}

// Reaps the children that have ended, and says whether any is left.
static int has_guests(void) {
  pid_t ended;
  while ((ended = waitpid(-1, NULL, WNOHANG)) > 0) continue;
  return ended == 0;
}

static void open_as(int descriptor, const char *path, int flags) {
  int opened = open(path, flags, 0600);
  if (opened < 0 || dup2(opened, descriptor) < 0) err(1, "cannot open %s", path);
  if (opened != descriptor) close(opened);
}

// Tells its pid, then reads to the end: the number of words, and the words, each closed by a NUL. They are the folder,
// the output file, the file for descriptor 3, the program and its arguments. With fewer it executes nothing.
// A change of user or group clears the parent-death signal, so a program that makes one must set it again: see jail.c.
static void become_guest(int peer, pid_t parent) {
  static char command[COMMAND_BYTES], *words[MAX_WORDS + 1];
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || setsid() < 0 || dup2(peer, 0) < 0) _exit(1);
  for (int i = 0; i < MAX_PEERS; i++) close(peers[i].fd);
  close(device);
  signal(SIGTERM, SIG_DFL);
  dprintf(0, "%d\n", getpid());

  size_t length = 0;
  for (ssize_t got; (got = read(0, command + length, sizeof command - 1 - length)) > 0;) length += got;
  int count = 0;
  for (char *at = command; at + strlen(at) < command + length && count < MAX_WORDS; at += strlen(at) + 1) words[count++] = at;
  if (count < 5 || atoi(words[0]) != count - 1) _exit(1);

  open_as(1, words[2], O_WRONLY | O_APPEND | O_CREAT);
  if (dup2(1, 2) < 0 || chdir(words[1])) err(1, "cannot enter %s", words[1]);
  open_as(0, "/dev/null", O_RDONLY);
  open_as(3, words[3], O_RDONLY);
  execv(words[4], words + 4);
  err(1, "cannot run %s", words[4]);
}

static void answer(int peer) {
  struct timespec now;
  char line[4 * LINE_BYTES];
  clock_gettime(CLOCK_BOOTTIME, &now);
  int length = snprintf(line, sizeof line,
                        "{\"nowMs\":%lld,\"hasGuests\":%s,\"hasDevice\":%s,\"epoch\":%s,\"slot\":%s,\"beating\":%s}\n",
                        now.tv_sec * 1000LL + now.tv_nsec / 1000000, has_guests() ? "true" : "false",
                        device >= 0 ? "true" : "false", epoch, slot, beating);
  send(peer, line, length, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Says whether to keep the connection.
static int obey(int i, const char *line) {
  pid_t self = getpid();
  if (!strncmp(line, "renew ", 6)) renew(atoll(line + 6));
  else if (!strncmp(line, "epoch ", 6)) strcpy(epoch, line + 6);
  else if (!strncmp(line, "slot ", 5)) strcpy(slot, line + 5);
  else if (!strncmp(line, "beating ", 8)) strcpy(beating, line + 8), beater = i;
  else if (!strncmp(line, "device ", 7)) use_device(line + 7);
  else if (!strcmp(line, "ask")) answer(peers[i].fd);
  else if (!strcmp(line, "surrender")) raise(SIGKILL);
  else if (!strcmp(line, "spawn")) {
    if (fork() == 0) become_guest(peers[i].fd, self);
    return 0;
  }
  return 1;
}

static int hear(int i) {
  char *text = unread[i].text, *end;
  ssize_t got = read(peers[i].fd, text + unread[i].length, LINE_BYTES - unread[i].length);
  if (got <= 0) return 0;
  for (unread[i].length += got; (end = memchr(text, '\n', unread[i].length));) {
    *end++ = '\0';
    if (!obey(i, text)) return 0;
    memmove(text, end, unread[i].length -= end - text);
  }
  return 1;
}

static void hang_up(int i) {
  close(peers[i].fd);
  peers[i].fd = -1;
  unread[i].length = 0;
  if (i == beater) strcpy(beating, "null"), beater = 0;
}

static void admit(void) {
  for (int i = 1; i < MAX_PEERS; i++) {
    if (peers[i].fd >= 0) continue;
    peers[i].fd = accept4(peers[0].fd, NULL, NULL, SOCK_CLOEXEC);
    return;
  }
}

int main(int argc, char **argv) {
  struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  if (argc < 2 || atoll(argv[1]) <= 0) errx(2, "usage: watchdog UNTIL_MS [DEVICE]");
  if (timer_create(CLOCK_BOOTTIME, &death, &lease)) err(1, "cannot make its timer");
  renew(atoll(argv[1]));

  signal(SIGTERM, note_leaving);
  if (argc > 2 && !use_device(argv[2])) return 1;

  for (int i = 0; i < MAX_PEERS; i++) peers[i] = (struct pollfd){.fd = -1, .events = POLLIN};
  struct sockaddr_un address = {AF_UNIX, "watchdog.sock"};
  unlink(address.sun_path);
  int door = peers[0].fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind(door, (struct sockaddr *)&address, sizeof address) || listen(door, SOMAXCONN)) err(1, "cannot listen");

  for (;;) {
    if (device >= 0 && write(device, "", 1) < 0) err(1, "cannot feed %s", device_path);
    int is_needed = has_guests();
    if (is_leaving) return is_needed || !disarm();
    if (poll(peers, MAX_PEERS, TICK_MS) <= 0) continue;
    for (int i = 1; i < MAX_PEERS; i++)
      if (peers[i].revents && !hear(i)) hang_up(i);
    if (peers[0].revents) admit();
  }
}
