// Opens a file, and sends its descriptor over the socket that is descriptor 3. That is the agent's connection to a QEMU's
// monitor, where the next `add-fd` or `getfd` picks it up. Node.js cannot send a descriptor itself.
//
// Usage: send-file read|write|create|append FILE [direct]
//        send-file tap NAME
//        send-file socket    Sends descriptor 4 instead, for `getfd`.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MONITOR = 3, SOCKET = 4 };

static int flags_of(const char *access) {
  if (!strcmp(access, "read")) return O_RDONLY;
  if (!strcmp(access, "write")) return O_RDWR;
  if (!strcmp(access, "create")) return O_RDWR | O_CREAT;
  if (!strcmp(access, "append")) return O_WRONLY | O_CREAT | O_APPEND;
  errx(2, "no such access: %s", access);
}

// Root follows no link here, or whoever can write to shared storage could have any file handed over.
static int open_file(const char *access, const char *path, int direct) {
  int flags = flags_of(access) | O_NONBLOCK | (direct ? O_DIRECT : 0) | (geteuid() == 0 ? O_NOFOLLOW : 0);
  struct stat found;
  int file = open(path, flags, 0600);
  if (file < 0 || fstat(file, &found)) err(1, "cannot open %s", path);
  if (!S_ISREG(found.st_mode)) errx(1, "%s is not a plain file", path);
  return file;
}

// With the flags that the jail gives the taps which a guest starts with.
static int open_tap(const char *name) {
  struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
  snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
  int tap = open("/dev/net/tun", O_RDWR);
  if (tap < 0 || ioctl(tap, TUNSETIFF, &request)) err(1, "cannot open the tap %s", name);
  return tap;
}

int main(int argc, char **argv) {
  program_invocation_short_name = "send-file";
  int is_socket = argc == 2 && !strcmp(argv[1], "socket");
  if (argc < 3 && !is_socket) errx(2, "usage: send-file read|write|create|append FILE [direct], or send-file socket");
  // QEMU takes one connection at a time, so this must not keep that of a dead agent open.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL)) err(1, "cannot tie itself to its parent");

  int file = SOCKET;
  if (!is_socket) file = strcmp(argv[1], "tap") ? open_file(argv[1], argv[2], argc > 3) : open_tap(argv[2]);

  // A descriptor has to travel with a byte, and the monitor skips a space.
  struct iovec space = {" ", 1};
  union { struct cmsghdr header; char room[CMSG_SPACE(sizeof file)]; } control = {
      .header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &file, sizeof file);
  struct msghdr message = {.msg_iov = &space, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  if (sendmsg(MONITOR, &message, MSG_NOSIGNAL) != 1) err(1, "cannot send %s to QEMU", is_socket ? "a socket" : argv[2]);
  return 0;
}
