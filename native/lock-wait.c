// Ends once no process, on any host, holds a lock on these files that would keep QEMU from writing to them. It prints a
// line as soon as it finds one. It only asks: it takes no lock, and reads nothing.
//
// Usage: lock-wait FILE...
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

// QEMU locks byte 100 + N for each right N that it uses, and byte 200 + N for each that it denies to others. Right 0 is
// to read, and one who only reads is in nobody's way.
enum { FIRST_BYTE = 101, LAST_BYTE = 203, POLL_US = 200000 };

// The file is opened anew each time, as it may have been replaced, and a descriptor may not outlive an NFS outage.
static int is_locked(const char *path) {
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = FIRST_BYTE, .l_len = LAST_BYTE - FIRST_BYTE + 1};
  int file = open(path, O_RDONLY | O_NONBLOCK | (geteuid() == 0 ? O_NOFOLLOW : 0));
  if (file < 0 && errno == ENOENT) return 0;
  if (file < 0 || fcntl(file, F_OFD_GETLK, &lock)) err(1, "cannot look at the locks on %s", path);
  close(file);
  return lock.l_type != F_UNLCK;
}

int main(int argc, char **argv) {
  program_invocation_short_name = "lock-wait";
  if (prctl(PR_SET_PDEATHSIG, SIGKILL)) err(1, "cannot tie itself to its parent");
  for (int has_told = 0;; has_told = 1) {
    int next = 1;
    while (next < argc && !is_locked(argv[next])) next++;
    if (next == argc) return 0;
    if (!has_told && (puts("locked") < 0 || fflush(stdout))) return 1;
    usleep(POLL_US);
  }
}
