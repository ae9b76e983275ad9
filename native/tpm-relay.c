// Starts a guest's swtpm, stands between it and QEMU, and stores the TPM's state.
//
// Usage: tpm-relay STATE COUNT SWTPM... QEMU...      COUNT words run swtpm. With an empty STATE the TPM starts blank.
//
// The process becomes QEMU, and the relay is its child. swtpm has its state in memory as descriptor 4, and its control
// channel as 5. QEMU has that channel as 4. Its 5 is a pipe whose closing has the kernel kill the relay, and swtpm with it.
//
// swtpm never touches the pool, because it neither syncs what it writes nor lets a second swtpm wait for its turn. The
// relay holds back each answer to the guest until what that changed is on the storage, at the path that the link
// tpm.path names. So a QEMU whose guest does not execute, such as the loser of a migration, writes nothing.
//
// Whoever connects to tpm.sock has the state stored if the link is new, and is told why the last try failed, or an empty
// line. Nothing is read from it, as a QEMU may reach that socket.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INPUT = 3, FIRST_PASSED = 4, MAX_BYTES = 2 << 20, SECTOR_BYTES = 512, CHECKSUM_BYTES = 4, RETRY_MS = 200 };
enum { CONTROL, DATA, NEITHER };

static int to_qemu[2] = {-1, -1}, to_swtpm[2] = {-1, -1}, memory, listener, fault, is_changed;
static pid_t swtpm;
static unsigned char state[MAX_BYTES + 2 * SECTOR_BYTES], seen[MAX_BYTES];
static size_t state_bytes;
static char stored_at[PATH_MAX];

static void make_pair(int ends[2]) {
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) err(1, "cannot make a channel");
}

static void become(char **words, int first, int second) {
  int spare[2] = {fcntl(first, F_DUPFD_CLOEXEC, FIRST_PASSED + 2), fcntl(second, F_DUPFD_CLOEXEC, FIRST_PASSED + 2)};
  if (dup2(spare[0], FIRST_PASSED) < 0 || dup2(spare[1], FIRST_PASSED + 1) < 0) err(1, "cannot lend a descriptor");
  execv(words[0], words);
  err(1, "cannot run %s", words[0]);
}

static uint32_t crc32(const unsigned char *bytes, size_t length) {
  uint32_t sum = ~0u;
  for (size_t i = 0; i < length; i++) {
    sum ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
  }
  return ~sum;
}

// The agent has compared the checksum.
static void load(const char *path) {
  int file = open(path, O_RDONLY | O_NONBLOCK | (geteuid() == 0 ? O_NOFOLLOW : 0));
  ssize_t length = file < 0 ? -1 : read(file, seen, sizeof seen) - CHECKSUM_BYTES;
  if (length <= 0 || write(memory, seen, length) != length) err(1, "cannot read the state of its TPM, %s", path);
  close(file);
}

// Only while swtpm is between two requests.
static void look_at_state(void) {
  ssize_t length = pread(memory, seen, sizeof seen, 0);
  if (length < 0) err(1, "cannot read the state of its TPM");
  if ((size_t)length == state_bytes && !memcmp(state, seen, length)) return;
  memcpy(state, seen, state_bytes = length);
  is_changed = 1;
}

// The file is whole sectors, so that it comes back the same from a qcow2 file. swtpm ignores the padding.
static size_t add_checksum(void) {
  size_t length = (state_bytes + CHECKSUM_BYTES + SECTOR_BYTES - 1) / SECTOR_BYTES * SECTOR_BYTES - CHECKSUM_BYTES;
  memset(state + state_bytes, 0, length - state_bytes);
  uint32_t sum = crc32(state, length);
  for (int i = 0; i < CHECKSUM_BYTES; i++) state[length + i] = sum >> 8 * i;
  return length + CHECKSUM_BYTES;
}

// Gives the number of the error, or 0.
static int write_durably(const char *path) {
  char draft[PATH_MAX + 16];
  snprintf(draft, sizeof draft, "%s.XXXXXX.draft", path);
  size_t length = add_checksum();
  int file = mkstemps(draft, strlen(".draft"));
  if (file < 0) return errno;
  // A write that is cut short names no error.
  errno = ENOSPC;
  int error = write(file, state, length) != (ssize_t)length || fsync(file) || rename(draft, path) ? errno : 0;
  close(file);
  if (error) return unlink(draft), error;
  int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY);
  error = folder < 0 || (fsync(folder) && errno != EINVAL) ? errno : 0;
  close(folder);
  return error;
}

// Says whether nothing is left to store. With no link that is so, since the guest has yet to execute.
static int store(int has_changes) {
  char path[PATH_MAX] = "";
  if (readlink("tpm.path", path, sizeof path - 1) < 0 || state_bytes == 0) return 1;
  if (!has_changes && !strcmp(path, stored_at)) return 1;
  if ((fault = write_durably(path))) return 0;
  strcpy(stored_at, path);
  is_changed = 0;
  return 1;
}

static void answer(void) {
  int peer = accept(listener, NULL, NULL);
  if (peer < 0) return;
  // After a move that failed, the link is back at where the state already is.
  if (store(0) && !is_changed) fault = 0;
  dprintf(peer, "%s\n", fault ? strerror(fault) : "");
  close(peer);
}

// QEMU has it exit as it quits. Any other end is told in QEMU's log.
static void end_with_swtpm(void) {
  int status = 0;
  waitpid(swtpm, &status, 0);
  if (WIFSIGNALED(status)) errx(1, "its swtpm was killed by signal %d", WTERMSIG(status));
  if (status) errx(1, "its swtpm ended with status %d", WEXITSTATUS(status));
  exit(0);
}

typedef union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } Attachment;

// QEMU sends one end of the data channel along the control channel. swtpm gets the end of another in its place.
static void pass_request(int channel) {
  char bytes[4096];
  Attachment attached;
  struct iovec part = {bytes, sizeof bytes};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &attached};
  message.msg_controllen = CMSG_LEN(sizeof(int));
  ssize_t got = recvmsg(to_qemu[channel], &message, 0);
  if (got <= 0) exit(0);
  part.iov_len = got;
  int ends[2] = {-1, -1};
  if (message.msg_controllen > 0) {
    if (to_qemu[DATA] >= 0 || attached.header.cmsg_type != SCM_RIGHTS) errx(1, "QEMU sent a second data channel");
    make_pair(ends);
    to_swtpm[DATA] = ends[0];
    memcpy(&to_qemu[DATA], CMSG_DATA(&attached.header), sizeof(int));
    memcpy(CMSG_DATA(&attached.header), &ends[1], sizeof(int));
  }
  if (sendmsg(to_swtpm[channel], &message, 0) != got) end_with_swtpm();
  close(ends[1]);
}

// As with a disk that is full, the guest waits for as long as its state cannot be stored.
static void pass_answer(int channel, int is_awaited) {
  char bytes[4096];
  ssize_t got = recv(to_swtpm[channel], bytes, sizeof bytes, 0);
  if (got <= 0) end_with_swtpm();
  if (is_awaited) look_at_state();
  while (channel == DATA && !store(is_changed))
    if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, RETRY_MS) > 0) answer();
  if (send(to_qemu[channel], bytes, got, 0) != got) exit(0);
}

// While one channel awaits an answer the other is not read, so swtpm is at rest whenever an answer comes.
static void relay(void) {
  for (int awaiting = NEITHER;;) {
    struct pollfd ready[] = {{to_swtpm[CONTROL], POLLIN, 0},
                             {to_swtpm[DATA], POLLIN, 0},
                             {awaiting == DATA ? -1 : to_qemu[CONTROL], POLLIN, 0},
                             {awaiting == CONTROL ? -1 : to_qemu[DATA], POLLIN, 0},
                             {listener, POLLIN, 0}};
    if (poll(ready, 5, -1) < 0) continue;
    if (ready[0].revents || ready[1].revents) {
      int channel = ready[0].revents ? CONTROL : DATA;
      pass_answer(channel, awaiting == channel);
      if (awaiting == channel) awaiting = NEITHER;
    } else if (ready[2].revents || ready[3].revents) {
      pass_request(awaiting = ready[2].revents ? CONTROL : DATA);
    }
    if (ready[4].revents) answer();
  }
}

// A parent-death signal would not do: a confined QEMU may not signal the relay.
static void die_with_qemu(int lifeline) {
  if (fcntl(lifeline, F_SETOWN, getpid()) || fcntl(lifeline, F_SETSIG, SIGKILL) ||
      fcntl(lifeline, F_SETFL, O_ASYNC | O_NONBLOCK))
    err(1, "cannot tie itself to QEMU");
  if (read(lifeline, seen, 1) == 0) exit(0);
}

static void start_swtpm(char **words, const char *path) {
  int ends[2];
  pid_t self = getpid();
  if ((memory = memfd_create("tpm-state", MFD_CLOEXEC)) < 0) err(1, "cannot make room for the state of its TPM");
  if (*path) load(path);
  make_pair(ends);
  if ((swtpm = fork()) < 0) err(1, "cannot start swtpm");
  if (swtpm == 0) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != self) _exit(1);
    become(words, memory, ends[1]);
  }
  close(ends[1]);
  to_swtpm[CONTROL] = ends[0];
}

static void listen_for_agent(void) {
  struct sockaddr_un address = {AF_UNIX, "tpm.sock"};
  unlink(address.sun_path);
  listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || chmod(address.sun_path, 0600) || listen(listener, 16))
    err(1, "cannot listen on %s", address.sun_path);
}

int main(int argc, char **argv) {
  program_invocation_short_name = "tpm-relay";
  int count = argc > 2 ? atoi(argv[2]) : 0, channel[2], lifeline[2];
  if (count < 1 || count > argc - 4) errx(2, "usage: tpm-relay STATE COUNT SWTPM... QEMU...");
  // QEMU's saved memory comes through this pipe, whose writer has to learn of QEMU's end.
  int has_input = fcntl(INPUT, F_GETFD) >= 0;
  make_pair(channel);
  if (pipe2(lifeline, O_CLOEXEC)) err(1, "cannot make a pipe");
  pid_t child = fork();
  if (child < 0) err(1, "cannot start");
  if (child > 0) become(argv + 3 + count, channel[1], lifeline[1]);

  if (has_input) close(INPUT);
  close(channel[1]);
  close(lifeline[1]);
  die_with_qemu(lifeline[0]);
  to_qemu[CONTROL] = channel[0];
  argv[3 + count] = NULL;
  start_swtpm(argv + 3, argv[1]);
  signal(SIGPIPE, SIG_IGN);
  listen_for_agent();
  relay();
}
