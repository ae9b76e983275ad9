import { tryKvm } from './accelerator';

/** A machine on which each probe takes that long. */
function machine(neededMs: { kvm: number; emulated: number }) {
  return async (accelerator: 'kvm' | 'emulated', timeoutMs: number) => {
    jest.advanceTimersByTime(Math.min(neededMs[accelerator], timeoutMs));
    if (neededMs[accelerator] > timeoutMs) throw new Error(`not within ${timeoutMs} ms`);
  };
}

beforeAll(() => jest.useFakeTimers());
afterAll(() => jest.useRealTimers());

test('KVM that does nothing on an idle machine is given up at once', async () => {
  await expect(tryKvm(machine({ kvm: Infinity, emulated: 200 }))).rejects.toThrow('not within 10000 ms');
});

test('KVM that is slow because the whole machine is gets another, longer try', async () => {
  await expect(tryKvm(machine({ kvm: 25_000, emulated: 8000 }))).resolves.toBeUndefined();
  await expect(tryKvm(machine({ kvm: Infinity, emulated: 8000 }))).rejects.toThrow('not within 60000 ms');
});
