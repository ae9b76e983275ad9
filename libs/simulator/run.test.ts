import { simulate } from './run';

function storyOf(seed: number) {
  const lines: string[] = [];
  simulate(seed, { tell: (line) => lines.push(line) });
  return lines;
}

test('a seed replays exactly', () => {
  const story = storyOf(7);
  expect(storyOf(7)).toEqual(story);
  expect(storyOf(8)).not.toEqual(story);
});
