import { useEffect, useState, useSyncExternalStore } from 'react';

const TICK_MS = 10_000;
const OVERDUE_MS = 5000;

const listeners = new Set<() => void>();
let ticks = 0;

setInterval(() => {
  ticks++;
  for (const listener of listeners) listener();
}, TICK_MS);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** The time now. One timer refreshes every component that asks. */
export function useNow(): number {
  useSyncExternalStore(subscribe, () => ticks);
  return Date.now();
}

/** Whether a request has been under way for longer than a person expects. */
export function useIsOverdue(isUnderWay: boolean): boolean {
  const [isOverdue, setOverdue] = useState(false);
  useEffect(() => {
    setOverdue(false);
    const timer = isUnderWay ? setTimeout(() => setOverdue(true), OVERDUE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isUnderWay]);
  return isUnderWay && isOverdue;
}

/** What is being typed, once the typing pauses. */
export function useTyped(text: string): string {
  const [typed, setTyped] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setTyped(text), 200);
    return () => clearTimeout(timer);
  }, [text]);
  return typed;
}
