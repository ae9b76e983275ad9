// A library that QEMU is started with, which decides where a guest on a `user` network may connect and send.
//
// QEMU hands the guest's frames to libslirp, which turns them into calls on sockets of the host. This library stands in
// for those calls. So it judges the real destination, after 10.0.2.2 and the like have been translated; it needs no
// privilege; and it leaves alone what QEMU itself connects to, such as a migration's target.
//
// It fails closed. QEMU is told `restrict=on`, which only this library lifts, and what no rule allows is denied.
//
// The rules are in the file `host-filter`, in QEMU's folder, and are read for each decision. The first that matches
// decides. Each is a line `allow|deny WHERE PORT`, where a PORT of 0 is any, and WHERE is one of:
//
//   ADDRESS/PREFIX   IPv4 or IPv6.
//   resolver         A name server of /etc/resolv.conf.
//   host             All that the kernel would not route to one other machine, as its addresses are at this moment.
//   anywhere
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

// The function that this one stands in for.
#define REAL(name) ({ static __typeof__(&name) real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })

// libslirp forgets a UDP flow after as long.
enum { MAX_CALLERS = 4096, CALLER_SECONDS = 240 };

// An IPv4 address is kept as ::ffff:ADDRESS, which the kernel too takes for the same.
struct endpoint { struct in6_addr address; unsigned port; };

// Who has sent a datagram to which socket. A client of a UDP forward may be on the host, and has to get its answers.
static struct caller { uint64_t socket; struct endpoint from; time_t heard_at; } callers[MAX_CALLERS];

static __thread int is_for_guest;

static struct in6_addr mapped(struct in_addr ipv4) {
  return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), ipv4.s_addr}};
}

static struct endpoint endpoint_of(__CONST_SOCKADDR_ARG given) {
  const struct sockaddr_in *ipv4 = given.__sockaddr_in__;
  const struct sockaddr_in6 *ipv6 = given.__sockaddr_in6__;
  if (ipv4->sin_family == AF_INET) return (struct endpoint){mapped(ipv4->sin_addr), ntohs(ipv4->sin_port)};
  return (struct endpoint){ipv6->sin6_addr, ntohs(ipv6->sin6_port)};
}

// `range` may lack its prefix, or end in a zone such as %eth0.
static int is_in(const char *range, const struct in6_addr *address) {
  char text[INET6_ADDRSTRLEN];
  unsigned bits = 128;
  struct in_addr ipv4;
  struct in6_addr base;
  if (sscanf(range, "%45[^/%]/%u", text, &bits) < 1) return 0;
  if (inet_pton(AF_INET, text, &ipv4)) base = mapped(ipv4), bits += 96;
  else if (!inet_pton(AF_INET6, text, &base)) return 0;
  if (IN6_IS_ADDR_V4MAPPED(&base) != IN6_IS_ADDR_V4MAPPED(address)) return 0;
  for (unsigned bit = 0; bit < bits && bit < 128; bit++)
    if ((base.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & 0x80 >> bit % 8) return 0;
  return 1;
}

static int is_resolver(const struct in6_addr *address) {
  char line[512], server[128];
  int found = 0;
  FILE *file = fopen("/etc/resolv.conf", "re");
  if (!file) return 0;
  while (!found && fgets(line, sizeof line, file)) found = sscanf(line, "nameserver %127s", server) == 1 && is_in(server, address);
  fclose(file);
  return found;
}

// Asks the kernel for its route, which sends nothing. With no answer, the address counts as the host's.
static int is_host(const struct in6_addr *address) {
  // The kernel routes :: outward, yet connects it to loopback.
  if (IN6_IS_ADDR_UNSPECIFIED(address)) return 1;
  size_t length = IN6_IS_ADDR_V4MAPPED(address) ? 4 : 16;
  struct { struct nlmsghdr header; struct rtmsg route; struct rtattr destination; char bytes[16]; } message = {
      .header = {.nlmsg_len = sizeof message - 16 + length, .nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST},
      .route = {.rtm_family = length == 4 ? AF_INET : AF_INET6, .rtm_dst_len = 8 * length},
      .destination = {RTA_LENGTH(length), RTA_DST},
  };
  memcpy(message.bytes, address->s6_addr + 16 - length, length);
  int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
  if (kernel < 0) return 1;
  int is_answered = write(kernel, &message, message.header.nlmsg_len) > 0 && read(kernel, &message, sizeof message) > 0;
  close(kernel);
  return !is_answered || message.header.nlmsg_type != RTM_NEWROUTE || message.route.rtm_type != RTN_UNICAST;
}

static int matches(const char *where, const struct in6_addr *address) {
  if (!strcmp(where, "anywhere")) return 1;
  if (!strcmp(where, "resolver")) return is_resolver(address);
  return strcmp(where, "host") ? is_in(where, address) : is_host(address);
}

static int is_allowed(struct endpoint to) {
  char verdict[8], where[64];
  unsigned port;
  int is_decided = 0;
  FILE *rules = fopen("host-filter", "re");
  if (!rules) return 0;
  while (!is_decided && fscanf(rules, "%7s %63s %u", verdict, where, &port) == 3)
    is_decided = (port == 0 || port == to.port) && matches(where, &to.address);
  fclose(rules);
  return is_decided && !strcmp(verdict, "allow");
}

// Unlike its descriptor, a socket's cookie is never used again.
static struct caller call_on(int descriptor, struct endpoint from) {
  struct timespec now;
  struct caller call = {.from = from};
  getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &call.socket, &(socklen_t){sizeof call.socket});
  clock_gettime(CLOCK_MONOTONIC, &now);
  call.heard_at = now.tv_sec;
  return call;
}

static struct caller *place_of(struct caller call) {
  return &callers[(call.socket * 251 + ntohl(call.from.address.s6_addr32[3]) * 61 + call.from.port) % MAX_CALLERS];
}

static int is_answer(int descriptor, struct endpoint to) {
  struct caller call = call_on(descriptor, to), *known = place_of(call);
  return call.socket && known->socket == call.socket && !memcmp(&known->from, &to, sizeof to) &&
         call.heard_at - known->heard_at < CALLER_SECONDS;
}

// libslirp passes this on by ICMP, so the guest does not wait. For ECONNREFUSED it would send a reset instead, and free
// that even while it is still queued, which crashes QEMU.
static int refuse(void) {
  errno = EHOSTUNREACH;
  return -1;
}

int connect(int descriptor, __CONST_SOCKADDR_ARG to, socklen_t length) {
  if (is_for_guest && !is_allowed(endpoint_of(to))) return refuse();
  return REAL(connect)(descriptor, to, length);
}

ssize_t sendto(int descriptor, const void *bytes, size_t count, int flags, __CONST_SOCKADDR_ARG to, socklen_t length) {
  if (is_for_guest && to.__sockaddr__ && !is_answer(descriptor, endpoint_of(to)) && !is_allowed(endpoint_of(to))) return refuse();
  return REAL(sendto)(descriptor, bytes, count, flags, to, length);
}

ssize_t recvfrom(int descriptor, void *bytes, size_t count, int flags, __SOCKADDR_ARG from, socklen_t *length) {
  ssize_t got = REAL(recvfrom)(descriptor, bytes, count, flags, from, length);
  if (is_for_guest && got >= 0 && from.__sockaddr__) {
    struct caller call = call_on(descriptor, endpoint_of(from.__sockaddr__));
    *place_of(call) = call;
  }
  return got;
}

// How libslirp's SlirpConfig begins, in every version.
struct slirp_config { uint32_t version; int restricted; };

void *slirp_new(struct slirp_config *config, const void *callbacks, void *opaque) {
  config->restricted = 0;
  return REAL(slirp_new)(config, callbacks, opaque);
}

// libslirp acts for the guest within these two: on a frame from it, and on sockets that are ready. Either may run
// inside the other.
void slirp_input(void *slirp, const uint8_t *frame, int length) {
  is_for_guest++;
  REAL(slirp_input)(slirp, frame, length);
  is_for_guest--;
}

void slirp_pollfds_poll(void *slirp, int failed, int (*events_of)(int, void *), void *opaque) {
  is_for_guest++;
  REAL(slirp_pollfds_poll)(slirp, failed, events_of, opaque);
  is_for_guest--;
}
