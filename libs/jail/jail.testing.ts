import { readFileSync } from 'node:fs';

export const IS_ROOT = process.geteuid!() === 0;

const CAP_NET_BIND_SERVICE = '0000000000000400';

/** What the kernel says of a running QEMU. Only root has a capability to leave it. */
export function expectConfined(pid: number, { lowPorts = false } = {}): void {
  const lines = readFileSync(`/proc/${pid}/status`, 'utf8').split('\n');
  const status = Object.fromEntries(lines.map((line) => line.split(':\t')));
  const capabilities = lowPorts ? CAP_NET_BIND_SERVICE : '0'.repeat(16);
  const fourTimesNotRoot = expect.stringMatching(/^([1-9]\d*)(\t\1){3}$/);
  expect(status).toMatchObject({
    Name: expect.stringMatching(/^qemu-system/),
    Uid: fourTimesNotRoot,
    Gid: fourTimesNotRoot,
    CapEff: capabilities,
    CapPrm: capabilities,
    NoNewPrivs: '1',
    Seccomp: '2',
  });
  expect(status.Groups.split(' ')).not.toContain('0');
}
