import { processorOf, usableCpus, usableMachines } from './host-hardware';

const model = (name: string, lacking: string[] = [], safe = true) => ({
  name,
  'migration-safe': safe,
  'unavailable-features': lacking,
});

test('the best CPU model is the newest version of the latest family that runs with all its features', () => {
  const models = [
    ...['qemu64-v1', 'Skylake-Server', 'Skylake-Server-v3', 'Skylake-Server-v4', 'Haswell-v2', 'Novel-v1'].map((name) =>
      model(name),
    ),
    model('Icelake-Server-v6', ['la57']),
    model('host', [], false),
  ];
  expect(usableCpus(models).join(' ')).toBe(
    'Skylake-Server-v4 Skylake-Server-v3 Haswell-v2 qemu64-v1 Novel-v1 Skylake-Server',
  );
});

test('a model that QEMU has deprecated is still offered, after those that it keeps', () => {
  const models = [model('486-v1'), model('GraniteRapids-v1'), model('DiamondRapids-v1')];
  expect(usableCpus([...models, { ...model('DiamondRapids-v2'), deprecated: true }]).join(' ')).toBe(
    'DiamondRapids-v1 GraniteRapids-v1 DiamondRapids-v2 486-v1',
  );
});

test('the best machine type is the newest Q35', () => {
  const machines = ['pc-q35-9.2', 'none', 'pc-i440fx-11.0', 'pc-q35-10.0', 'pc-q35-7.2'].map((name) => ({ name }));
  expect(usableMachines(machines)).toEqual(['pc-q35-10.0', 'pc-q35-9.2', 'pc-q35-7.2']);
  expect(() => usableMachines([{ name: 'none' }])).toThrow('QEMU offers no machine type');
});

test("processors of one name differ by their instructions, and not by the flags of the host's kernel", () => {
  const named = (flags: string): string =>
    processorOf(`vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon\nflags\t\t: ${flags}\n`);
  expect(named('sse2 avx2')).toMatch(/^Xeon \([0-9a-f]{8}\)$/);
  expect(named('avx2 sse2 ibpb_exit_to_user')).toBe(named('sse2 avx2'));
  expect(named('sse2 avx2 avx512f')).not.toBe(named('sse2 avx2'));
});
