import { useLayoutEffect, useRef } from 'react';
import { NavigationType, useLocation, useNavigationType } from 'react-router';

/** A view that has not reached its old length by now has lost it. */
const TIMEOUT_MS = 3000;

/** By the key of each entry in the tab's history. */
const offsets = new Map<string, number>();

// The browser would try before the view has its content, and give up.
history.scrollRestoration = 'manual';

/** Gives the function that stops the wait, as does any move of the user's own. */
function scrollAsItGrows(offset: number): () => void {
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  const growth = new ResizeObserver(() => {
    scrollTo(0, offset);
    if (Math.abs(scrollY - offset) <= 1) stop();
  });
  waiting.signal.addEventListener('abort', () => growth.disconnect());
  for (const move of ['wheel', 'pointerdown', 'keydown']) addEventListener(move, stop, { signal: waiting.signal });
  setTimeout(stop, TIMEOUT_MS);
  growth.observe(document.body);
  return stop;
}

/** As with pages that are loaded, a new `place` begins at its top, and Back returns to where it was left. */
export function useScroll(place: string): void {
  const { key } = useLocation();
  const isReturn = useNavigationType() === NavigationType.Pop;
  const shown = useRef(place);
  // By the time that a view is left, the page has the length of the next.
  const latest = useRef(0);

  useLayoutEffect(() => {
    const hasMoved = shown.current !== place;
    const offset = isReturn ? offsets.get(key) : undefined;
    shown.current = place;
    if (hasMoved) scrollTo(0, 0);
    const stopWaiting = offset === undefined ? undefined : scrollAsItGrows(offset);
    const note = (): void => void (latest.current = scrollY);
    addEventListener('scroll', note, { passive: true });
    return () => {
      offsets.set(key, latest.current);
      stopWaiting?.();
      removeEventListener('scroll', note);
    };
  }, [place, key, isReturn]);
}
