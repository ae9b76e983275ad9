import { charmOf, ServiceHarness } from '#libs/control/orchestrator/services/services.testing';
import { descriptorOf } from '#libs/domain';
import { testCases } from './cases.testing';

const ERRORS: Record<string, RegExp> = {
  none: /no endpoints of .* match/,
  ambiguous: /is ambiguous/,
  'bad-descriptor': /is neither SERVICE nor/,
  'unknown-service': /there is no service/,
  'unknown-endpoint': /has no endpoint/,
};

testCases('relation-endpoints.json', ({ services, descriptors, expected, error, candidates = [] }: any) => {
  const harness = new ServiceHarness(0);
  for (const [name, { subordinate, endpoints }] of Object.entries<any>(services))
    harness.deploy(charmOf(name, [], { subordinate, endpoints }), { units: 0 });
  const outcome: any = harness.relate(...descriptors);
  if (error) {
    expect(outcome.detail).toMatch(ERRORS[error]!);
    for (const pair of candidates) expect(outcome.detail).toContain(`"${pair.join(' ')}"`);
    return;
  }
  const relation = [...harness.cluster.relations.values()].at(-1)!;
  expect({ pair: relation.ends.map(descriptorOf), interface: relation.interface, scope: relation.scope }).toEqual(
    expected,
  );
});
