import { adviceOnOlder, chooseSnapshot, clusterTag } from './in-store';

const made = (id: string, timeMs: number, cluster: string) => ({
  ...{ id: id.padEnd(64, '0'), timeMs },
  tags: ['drover', 'control-plane', clusterTag(cluster)],
});

const [OLD, NEW, OTHER] = [made('aa', 1000, 'one'), made('ab', 2000, 'one'), made('cc', 3000, 'two')];
const GUEST = { id: 'dd'.padEnd(64, '0'), timeMs: 4000, tags: ['drover', 'instance'] };

test("the newest of the control plane's backups is taken, unless one is named", () => {
  expect(chooseSnapshot([OLD, GUEST, NEW], undefined)).toBe(NEW);
  expect(chooseSnapshot([OLD, OTHER, NEW], 'aa')).toBe(OLD);
});

test('a store with none says what can still be done', () => {
  expect(() => chooseSnapshot([GUEST], undefined)).toThrow(/no backup of a control plane.*store scan/);
});

test('a store with those of several clusters names the newest of each', () => {
  expect(() => chooseSnapshot([OLD, NEW, OTHER], undefined)).toThrow(
    /several clusters.*: cc000000 \(cluster two, [^)]+\), ab000000 \(cluster one, [^)]+\)\.$/,
  );
});

test('an id has to fit just one, which is of a control plane', () => {
  expect(() => chooseSnapshot([OLD, NEW], 'a')).toThrow('Several snapshots');
  expect(() => chooseSnapshot([OLD, GUEST], 'dd')).toThrow(/No backup .* aa000000/);
});

test('in place of one that fails, only older ones of its cluster are offered', () => {
  expect(adviceOnOlder([OLD, NEW, OTHER], NEW)).toMatch(/--snapshot: aa000000 \([^)]+\)\.$/);
  expect(adviceOnOlder([OLD, NEW, OTHER], OTHER)).toContain('no older');
});
