/** Keys for working through the inbox. None of them answers a request, so neither a slip nor a held key can. */
import { type KeyboardEvent as ReactKeyboardEvent, useEffect, useEffectEvent } from 'react';

export function useKeys(actions: Record<string, (() => void) | false | undefined>): void {
  const pressed = useEffectEvent((event: KeyboardEvent) => {
    const isTaken =
      (event.target as Element).closest('input, textarea, select') || document.querySelector('dialog[open]');
    const action = event.key?.length === 1 && actions[event.key.toLowerCase()];
    if (!action || isTaken || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    addEventListener('keydown', pressed);
    return () => removeEventListener('keydown', pressed);
  }, []);
}

/** Scrolls towards an element, by less than a screen so that nothing above it is skipped, and focuses it once it shows. */
export function moveTo(element: HTMLElement | null | undefined): void {
  if (!element?.offsetParent) return;
  const step = innerHeight * 0.6;
  if (element.getBoundingClientRect().bottom - innerHeight * 0.85 > step) scrollBy(0, step);
  else {
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: 'nearest' });
  }
}

/** For a text area, where Enter alone begins a line. */
export function submitOnControlEnter(event: ReactKeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !event.repeat)
    event.currentTarget.form?.requestSubmit();
}

export const Keys = () => (
  <p className="keys">
    <span>
      <kbd>A</kbd> then <kbd>Enter</kbd> approves
    </span>{' '}
    <span>
      <kbd>R</kbd> then <kbd>Ctrl</kbd> <kbd>Enter</kbd> rejects
    </span>{' '}
    <span>
      <kbd>J</kbd> skips
    </span>{' '}
    <span>
      <kbd>K</kbd> goes back
    </span>
  </p>
);
