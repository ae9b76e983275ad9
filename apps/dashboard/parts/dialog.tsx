import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';

type Props = Readonly<{ title: string; isWide?: boolean; onClose: () => void; children: ReactNode }>;

/** The browser's own, which holds the focus, closes on Escape, and gives the focus back. */
export function Dialog({ title, isWide, onClose, children }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();

  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>('[data-first-focus]')?.focus();
    return () => element?.close();
  }, []);

  return (
    <dialog ref={dialog} aria-labelledby={id} className={isWide ? 'roomy' : undefined} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

/** One that only tells. */
export const Report = ({ children, ...dialog }: Props): ReactNode => (
  <Dialog {...dialog}>
    {children}
    <div className="buttons">
      <button onClick={dialog.onClose}>Close</button>
    </div>
  </Dialog>
);
