import { fits } from './filters';
import type { Room } from './room';
import { demand, room } from './room.testing';
import { RoomIndex } from './room-index';

test('what it remembers always agrees with asking every host, however long ago it was last asked', () => {
  let seed = 7;
  const draw = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
  const roomIndex = new RoomIndex();
  const rooms = new Map<string, Room>();
  const wants = [1, 5, 7, 8].map((cores) => roomIndex.wantOf(demand({ cores })));
  const answers = new Set<boolean>();
  for (let step = 0; step < 5000; step++) {
    const name = `h${draw(6)}`;
    const next = draw(8) === 0 ? undefined : room({ name, freeCores: draw(9), cordoned: draw(4) === 0 });
    if (next) rooms.set(name, next);
    else rooms.delete(name);
    roomIndex.set(name, next);
    for (const [index, want] of wants.entries()) {
      if (draw(1 + 5 * index) > 0) continue;
      const answer = roomIndex.hasRoomFor(want);
      answers.add(answer);
      if (answer !== [...rooms.values()].some((each) => fits(each, want.demand))) throw new Error(`step ${step}`);
    }
  }
  expect(answers.size).toBe(2);
});
