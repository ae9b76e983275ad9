// Becomes a program that handles what a guest controls, with no privilege and no files but those that it is passed.
//
// Usage: jail [OPTION]... -- PROGRAM [ARGUMENT]...      With no arguments, it prints the kernel's version of Landlock.
//
//   -u UID:GID   Become this user. Root must, and nobody else can.
//   -f           The program may read in the current folder, and connect to sockets there. It can change nothing in it.
//   -k           It may use /dev/kvm.
//   -n           It may make sockets. Without this it has only those that it is passed, and so no network.
//   -p           It may listen on ports below 1024, if we may.
//
// Each of these passes the next descriptor, from 4 on. The program opens a file as /proc/self/fd/N, so the file may lie
// in a folder that the program's user cannot enter. Such a folder is what keeps the file from that user's other processes.
//
//   -r FILE      To read.
//   -R FILE      The same, but it is someone else's, so its mode is never changed.
//   -w FILE      To read and write.
//   -c FILE      The same, and it is made if it is missing.
//   -l FILE      A library, which the program is started with.
//   -s NAME      A socket that listens in the current folder.
//   -i NAME      A named pipe, made in the current folder. The program may open it by that name too.
//   -t TAP       A tap device.
//   -e NAME      The one that is open there already. NAME only says what it is.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/if_tun.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

// Each layer of each disk is a file.
enum { FIRST_PASSED = 4, MAX_PASSED = 1024 };

// Landlock's numbers are spelled out, since the system's headers are often older than its kernel.
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446, ASK_VERSION = 1, PATH_BENEATH = 1 };
enum { EXECUTE = 1, WRITE = 1 << 1, READ = 1 << 2, LIST = 1 << 3, TRUNCATE = 1 << 14, IOCTL = 1 << 15, CONNECT = 1 << 16 };
enum { ABSTRACT_SOCKETS = 1, SIGNALS = 1 << 1 };

// Programs, libraries, firmware and settings; and the places that /etc/resolv.conf may point to.
static const char *const SYSTEM[] = {"/usr", "/lib", "/lib64", "/etc", "/sys", "/proc/self", "/dev/urandom", "/dev/random",
                                     "/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf"};

static int is_root, has_folder, has_kvm, has_network, has_low_ports, passed, ruleset;
static uid_t uid;
static gid_t gid;
static uint64_t handled, rights_of_passed[MAX_PASSED];

static void pass(int opened, uint64_t rights) {
  int descriptor = FIRST_PASSED + passed;
  if (passed == MAX_PASSED) errx(1, "too many files");
  if (dup2(opened, descriptor) < 0) err(1, "cannot lend a descriptor");
  if (opened != descriptor) close(opened);
  rights_of_passed[passed++] = rights;
}

// Root follows no link here, or whoever can write to shared storage could have any file handed over.
static int open_file(const char *path, int flags, struct stat *found) {
  int file = open(path, flags | (is_root ? O_NOFOLLOW : 0), 0600);
  if (file < 0 || fstat(file, found)) err(1, "cannot open %s", path);
  if (!S_ISREG(found->st_mode)) errx(1, "%s is not a plain file", path);
  return file;
}

// The file keeps its owner, since an owner could make it writable.
static void pass_to_read(const char *path) {
  struct stat found;
  int file = open_file(path, O_RDONLY | O_NONBLOCK, &found);
  if (is_root && !(found.st_mode & S_IROTH) && fchmod(file, 0444)) err(1, "cannot make %s readable", path);
  pass(file, READ);
}

static void pass_borrowed(const char *path) {
  struct stat found;
  int file = open_file(path, O_RDONLY | O_NONBLOCK, &found);
  if (is_root && !(found.st_mode & S_IROTH)) errx(1, "%s is no longer readable by all", path);
  pass(file, READ);
}

static void pass_library(const char *path) {
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", FIRST_PASSED + passed);
  pass_to_read(path);
  if (setenv("LD_PRELOAD", name, 1)) err(1, "cannot preload %s", path);
}

static void pass_to_write(const char *path, int flags) {
  struct stat found;
  int file = open_file(path, O_RDONLY | O_NONBLOCK | flags, &found);
  if (is_root && found.st_uid != uid && fchown(file, uid, gid)) err(1, "cannot give %s to the user %u", path, uid);
  pass(file, READ | WRITE | TRUNCATE);
}

// It is bound under another name, because QEMU removes that name as it ends and would complain if it could not.
static void pass_socket(const char *name) {
  struct sockaddr_un draft = {AF_UNIX, "draft.sock"};
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr *)&draft, sizeof draft) || chmod(draft.sun_path, 0600) || listen(listener, 1) ||
      rename(draft.sun_path, name))
    err(1, "cannot listen on %s", name);
  pass(listener, 0);
}

static void pass_pipe(const char *name) {
  int fifo = mkfifo(name, 0600) ? -1 : open(name, O_RDWR);
  if (fifo < 0 || (is_root && fchown(fifo, uid, gid))) err(1, "cannot make the pipe %s", name);
  pass(fifo, READ | WRITE);
}

static void pass_tap(const char *name) {
  struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
  snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
  int tap = open("/dev/net/tun", O_RDWR);
  if (tap < 0 || ioctl(tap, TUNSETIFF, &request)) err(1, "cannot open the tap %s", name);
  pass(tap, 0);
}

static void pass_inherited(const char *name) {
  if (fcntl(FIRST_PASSED + passed, F_GETFD) < 0) err(1, "it was not given %s", name);
  pass(FIRST_PASSED + passed, 0);
}

static int landlock_version(void) {
  long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
  return version < 0 ? 0 : version;
}

static void allow(int descriptor, uint64_t rights) {
  struct stat found;
  if (fstat(descriptor, &found)) err(1, "cannot look at a file");
  if (!S_ISDIR(found.st_mode)) rights &= ~LIST;
  struct __attribute__((packed)) { uint64_t rights; int32_t descriptor; } rule = {rights & handled, descriptor};
  if (syscall(ADD_RULE, ruleset, PATH_BENEATH, &rule, 0)) err(1, "cannot add a Landlock rule");
}

static void allow_if_there(const char *folder, const char *below, uint64_t rights) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s%s", folder, below);
  int descriptor = open(path, O_PATH);
  if (descriptor < 0) return;
  allow(descriptor, rights);
  close(descriptor);
}

// Every right that this version knows is denied, but for what a rule allows.
static void write_rules(int version, const char *program) {
  int known = version >= 9 ? 17 : version >= 5 ? 16 : version >= 3 ? 15 : version == 2 ? 14 : 13;
  handled = (1 << known) - 1;
  struct { uint64_t files, network, scopes; } denied = {handled, 0, version >= 6 ? ABSTRACT_SOCKETS | SIGNALS : 0};
  if ((ruleset = syscall(CREATE_RULESET, &denied, sizeof denied, 0)) < 0) err(1, "cannot make Landlock rules");

  for (size_t i = 0; i < sizeof SYSTEM / sizeof *SYSTEM; i++) allow_if_there(SYSTEM[i], "", READ | LIST | EXECUTE);
  allow_if_there("/etc/resolv.conf", "", READ);
  allow_if_there("/dev/null", "", READ | WRITE);
  if (has_kvm) allow_if_there("/dev/kvm", "", READ | WRITE | IOCTL);
  if (has_folder) allow_if_there(".", "", READ | LIST | CONNECT);
  for (int i = 0; i < passed; i++)
    if (rights_of_passed[i]) allow(FIRST_PASSED + i, rights_of_passed[i]);

  // A QEMU that is installed under a prefix of its own.
  char real[PATH_MAX];
  if (!realpath(program, real)) err(1, "cannot find %s", program);
  allow_if_there(real, "", READ | EXECUTE);
  const char *bin = dirname(real);
  allow_if_there(bin, "/../lib", READ | LIST | EXECUTE);
  allow_if_there(bin, "/../share/qemu", READ | LIST);
}

static void become_user(void) {
  struct stat kvm;
  int in_kvm_group = has_kvm && !stat("/dev/kvm", &kvm) && kvm.st_gid != 0;
  if (has_folder && (chown(".", -1, gid) || chmod(".", 0710))) err(1, "cannot open its folder to the group %u", gid);
  if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(in_kvm_group, &kvm.st_gid) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
    err(1, "cannot become the user %u", uid);
}

static void drop_privileges(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct held[2];
  if (syscall(SYS_capget, &header, held)) err(1, "cannot read its capabilities");
  // Even the parent-death signal is sent only if the parent may signal the child.
  if (is_root && !(held[0].effective & 1 << CAP_KILL)) errx(1, "without CAP_KILL, root could not end another user's process");
  if (is_root) become_user();

  uint32_t kept = has_low_ports ? held[0].permitted & 1 << CAP_NET_BIND_SERVICE : 0;
  struct __user_cap_data_struct left[2] = {{kept, kept, kept}, {0, 0, 0}};
  if (syscall(SYS_capset, &header, left) || (kept && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_BIND_SERVICE, 0, 0)) ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    err(1, "cannot drop its capabilities");
}

#if defined(__x86_64__)
#define OWN_ABI AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ABI AUDIT_ARCH_AARCH64
#elif defined(__riscv) && __riscv_xlen == 64
#define OWN_ABI AUDIT_ARCH_RISCV64
#else
#error "the jail has no seccomp filter for this processor"
#endif

enum { IO_URING_SETUP = 425, PIDFD_GETFD = 438, FIRST_X32_CALL = 0x40000000 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define DENY(call, error) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), FAIL(error)

static void deny_sockets(void) {
  struct sock_filter rules[] = {
      // The calls of i386 and x32 have other numbers, so none of them is let through.
      LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ABI, 1, 0), FAIL(ENOSYS),
      LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_X32_CALL, 0, 1), FAIL(ENOSYS),
      DENY(SYS_socket, EACCES), DENY(SYS_socketpair, EACCES), DENY(SYS_connect, EACCES),
      // A ring makes sockets with no system call. Programs do without one where the kernel has none.
      DENY(IO_URING_SETUP, ENOSYS),
      // Without Landlock, these would lead to the sockets of a QEMU with the same user.
      DENY(SYS_ptrace, EPERM), DENY(SYS_process_vm_writev, EPERM), DENY(PIDFD_GETFD, EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) err(1, "cannot apply its seccomp filter");
}

static void read_options(int argc, char **argv) {
  for (int option; (option = getopt(argc, argv, "+u:fknpr:R:w:c:l:s:i:t:e:")) != -1;) {
    if (option == 'u' && sscanf(optarg, "%u:%u", &uid, &gid) == 2) continue;
    if (is_root && (uid == 0 || gid == 0)) errx(2, "root must begin with -u, and another user and group");
    if (option == 'f') has_folder = 1;
    else if (option == 'k') has_kvm = 1;
    else if (option == 'n') has_network = 1;
    else if (option == 'p') has_low_ports = 1;
    else if (option == 'r') pass_to_read(optarg);
    else if (option == 'R') pass_borrowed(optarg);
    else if (option == 'w') pass_to_write(optarg, 0);
    else if (option == 'c') pass_to_write(optarg, O_CREAT);
    else if (option == 'l') pass_library(optarg);
    else if (option == 's') pass_socket(optarg);
    else if (option == 'i') pass_pipe(optarg);
    else if (option == 't') pass_tap(optarg);
    else if (option == 'e') pass_inherited(optarg);
    else exit(2);
  }
  if (optind == argc || (is_root && (uid == 0 || gid == 0))) errx(2, "usage: jail [OPTION]... -- PROGRAM [ARGUMENT]...");
}

int main(int argc, char **argv) {
  program_invocation_short_name = "jail";
  int version = landlock_version(), death_signal;
  if (argc == 1) return printf("%d\n", version) < 0;
  pid_t parent = getppid();
  if (prctl(PR_GET_PDEATHSIG, &death_signal)) err(1, "cannot read its parent-death signal");

  is_root = geteuid() == 0;
  read_options(argc, argv);
  if (version) write_rules(version, argv[optind]);
  drop_privileges();
  if (version && syscall(RESTRICT_SELF, ruleset, 0)) err(1, "cannot apply its Landlock rules");
  if (!has_network) deny_sockets();

  // A change of user clears the signal on which fencing rests. If the watchdog died meanwhile, we have another parent.
  if (death_signal && (prctl(PR_SET_PDEATHSIG, death_signal) || getppid() != parent)) _exit(1);
  execv(argv[optind], argv + optind);
  err(1, "cannot run %s", argv[optind]);
}
