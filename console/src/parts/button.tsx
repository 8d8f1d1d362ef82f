/**
 * The second tap of a double tap lands on whatever the first has put under the finger. So for a moment after the scene
 * has changed, no button that acts takes a pointer's click. Keys aim at the focus, so only a dialog, which moves it, must mind them.
 */
import { type ComponentProps, type MouseEvent, useLayoutEffect, useSyncExternalStore } from 'react';

/** The longest that systems allow by default between the two clicks of a double click. */
const PAUSE_MS = 500;

const listeners = new Set<() => void>();
let pause: ReturnType<typeof setTimeout> | undefined;

function setPause(next: typeof pause): void {
  clearTimeout(pause);
  pause = next;
  for (const listener of listeners) listener();
}

const startPause = () => setPause(setTimeout(() => setPause(undefined), PAUSE_MS));

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

addEventListener('popstate', startPause);

export const isPausing = (): boolean => pause !== undefined;

/** Pauses every button when the component appears or leaves, and when `scene` changes. */
export function usePauseAfter(scene: string): void {
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of scene is what it waits for
  useLayoutEffect(() => {
    startPause();
    return startPause;
  }, [scene]);
}

/** A paused button is not `disabled`, which would take the focus from it. */
export function Button({ look = '', onClick, ...button }: { look?: string } & ComponentProps<'button'>) {
  const isPaused = useSyncExternalStore(subscribe, isPausing);
  function click(event: MouseEvent<HTMLButtonElement>) {
    if (isPausing() && event.detail > 0) event.preventDefault();
    else onClick?.(event);
  }
  return (
    <button
      type="button"
      className={`button ${look}`}
      aria-disabled={isPaused || undefined}
      onClick={click}
      {...button}
    />
  );
}
