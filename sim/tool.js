/** The bank. It recognises no repeat, so each call that it acts on is one more effect. */
import { DECLINED, TOOL_TIMEOUT_MS } from '../faults/deployment.js';
import { OUTSIDE } from './clock.js';
import { referenceOf } from './provider.js';

/** Whether it acts, and what it answers. A call that is late arrives, or is answered, after Procura has given up. */
const CONDUCT = {
  succeeds: { acts: true, status: 200 },
  declines: { acts: false, status: DECLINED },
  'fails before acting': { acts: false, status: 502 },
  'fails after acting': { acts: true, status: 502 },
  'never gets it': { acts: false },
  'never answers': { acts: true },
  'gets it late': { acts: true, status: 200, arrivesLate: true },
  'answers late': { acts: true, status: 200, answersLate: true },
  'declines late': { acts: false, status: DECLINED, answersLate: true },
};

const MISHAPS = Object.values(CONDUCT).slice(1);

/** Resolves as the reply arrives in the process that sent the call. */
export function sendToTool({ clock, random, checker, mishaps }, process, call, args) {
  return new Promise((resolve, reject) => {
    if (!process.reachesOut()) return;
    checker.left(call, args);
    const conduct = random.chance(mishaps) ? random.pick(MISHAPS) : CONDUCT.succeeds;
    const delayMs = (isLate) => (isLate ? TOOL_TIMEOUT_MS + random.between(0, 1500) : random.fraction() * 4);
    clock.after(delayMs(conduct.arrivesLate), OUTSIDE, () => {
      const { acts, status } = call.isFenced ? CONDUCT.declines : conduct;
      call.toolStatus = status;
      if (acts) checker.acted(call);
      if (acts) call.onActed?.(call);
      const answer = () => (status === 200 ? resolve({ id: referenceOf(call), state: 'pending' }) : reject({ status }));
      if (status) clock.after(delayMs(conduct.answersLate), process, answer);
    });
  });
}

/** What a careful operator does about a hold: makes sure that the call can no longer happen, and asks whether it did. */
export function fence(call) {
  call.isFenced = true;
  return call.hasActed;
}
