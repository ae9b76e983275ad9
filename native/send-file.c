// Opens a file, and sends its descriptor over the socket that is descriptor 3. That is the agent's connection to a QEMU's
// monitor, where the next `add-fd` picks it up. Node.js cannot send a descriptor itself.
//
// Usage: send-file read|write|create|append FILE [direct]
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MONITOR = 3 };

static int flags_of(const char *access) {
  if (!strcmp(access, "read")) return O_RDONLY;
  if (!strcmp(access, "write")) return O_RDWR;
  if (!strcmp(access, "create")) return O_RDWR | O_CREAT;
  if (!strcmp(access, "append")) return O_WRONLY | O_CREAT | O_APPEND;
  errx(2, "no such access: %s", access);
}

int main(int argc, char **argv) {
  program_invocation_short_name = "send-file";
  if (argc < 3) errx(2, "usage: send-file read|write|create|append FILE [direct]");
  // QEMU takes one connection at a time, so this must not keep that of a dead agent open.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL)) err(1, "cannot tie itself to its parent");

  // Root follows no link here, or whoever can write to shared storage could have any file handed over.
  int flags = flags_of(argv[1]) | O_NONBLOCK | (argc > 3 ? O_DIRECT : 0) | (geteuid() == 0 ? O_NOFOLLOW : 0);
  struct stat found;
  int file = open(argv[2], flags, 0600);
  if (file < 0 || fstat(file, &found)) err(1, "cannot open %s", argv[2]);
  if (!S_ISREG(found.st_mode)) errx(1, "%s is not a plain file", argv[2]);

  // A descriptor has to travel with a byte, and the monitor skips a space.
  struct iovec space = {" ", 1};
  union { struct cmsghdr header; char room[CMSG_SPACE(sizeof file)]; } control = {
      .header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &file, sizeof file);
  struct msghdr message = {.msg_iov = &space, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  if (sendmsg(MONITOR, &message, MSG_NOSIGNAL) != 1) err(1, "cannot send %s to QEMU", argv[2]);
  return 0;
}
