import { useLayoutEffect, useRef } from 'react';
import { NavigationType, useLocation, useNavigationType } from 'react-router';

/** A view that has not reached its old length by now has lost it. */
const PATIENCE_MS = 3000;

/** By the key of each entry in the tab's history. */
const offsets = new Map<string, number>();

// The browser would try before the view has its content, and give up.
history.scrollRestoration = 'manual';

/** Gives the function that stops the wait. */
function scrollOnceLongEnough(offset: number): () => void {
  const growth = new ResizeObserver(() => {
    if (document.documentElement.scrollHeight - innerHeight < offset) return;
    growth.disconnect();
    scrollTo(0, offset);
  });
  growth.observe(document.body);
  setTimeout(() => growth.disconnect(), PATIENCE_MS);
  return () => growth.disconnect();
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
    const offset = hasMoved && isReturn ? offsets.get(key) : undefined;
    shown.current = place;
    if (hasMoved) scrollTo(0, 0);
    const stopWaiting = offset ? scrollOnceLongEnough(offset) : undefined;
    const note = (): void => void (latest.current = scrollY);
    addEventListener('scroll', note, { passive: true });
    return () => {
      offsets.set(key, latest.current);
      stopWaiting?.();
      removeEventListener('scroll', note);
    };
  }, [place, key, isReturn]);
}
