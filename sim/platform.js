/** Gives a world all of Node that could differ between two runs: timers, clocks, randomness, its files and standard error. */
import crypto from 'node:crypto';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

/** A path below this is on the simulated disk of whichever machine asks. */
export const DISK = '/simulated';

/** The world that is running, and its clock. */
let world;
let clock;

class Timer {
  #run;
  #delayMs;
  #event;

  constructor(run, delayMs) {
    this.#run = run;
    this.#delayMs = Math.max(1, delayMs ?? 1);
    this.refresh();
  }

  refresh() {
    this.cancel();
    this.#event = clock.after(this.#delayMs, clock.owner, this.#run);
    return this;
  }

  cancel() {
    if (this.#event) this.#event.run = undefined;
  }

  unref() {
    return this;
  }
}

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));
const word = () => (world.entropy.fraction() * 2 ** 32) >>> 0;
const hex = (bits) => HEX[(bits >>> 8) & 255] + HEX[bits & 255];
const uuidOf = (a, b, c, d) =>
  `${hex(a >>> 16)}${hex(a)}-${hex(b >>> 16)}-${hex((b & 0xfff) | 0x4000)}-${hex((c >>> 18) | 0x8000)}-${hex(c)}${hex(d >>> 16)}${hex(d)}`;

/** As much of a file system as the witness and the keys need. Every folder exists, and a write is in place. */
const FILES = {
  existsSync: (files, path) => files.has(path),
  mkdirSync() {},
  accessSync() {},
  lstatSync: () => ({}),
  readFileSync: (files, path) => files.get(path) ?? '',
  // The path serves as the descriptor.
  openSync: (_, path) => path,
  closeSync() {},
  readSync: (files, path, buffer) => buffer.write(files.get(path) ?? ''),
  writeSync(files, path, text) {
    if (clock.owner.reachesOut()) files.set(path, text + (files.get(path) ?? '').slice(text.length));
  },
};

function onSimulatedDisk([name, simulated]) {
  const real = fs[name];
  const either = (path, ...rest) =>
    typeof path === 'string' && path.startsWith(DISK)
      ? simulated(clock.owner.machine.files, path, ...rest)
      : real(path, ...rest);
  return [fs, name, either];
}

const STAND_INS = [
  [globalThis, 'setTimeout', (run, delayMs, ...given) => new Timer(() => run(...given), delayMs)],
  [globalThis, 'clearTimeout', (timer) => timer?.cancel()],
  [timers, 'setTimeout', (delayMs) => clock.sleep(Math.max(1, delayMs))],
  [timers, 'setImmediate', () => clock.sleep(world.turnMs())],
  [performance, 'now', () => clock.nowMs],
  [Date, 'now', () => clock.owner.machine.nowMs()],
  [Math, 'random', () => world.entropy.fraction()],
  [crypto, 'randomUUID', () => uuidOf(word(), word(), word(), word())],
  [crypto, 'randomBytes', (length) => Buffer.from(Array.from({ length }, word))],
  [process.stderr, 'write', (text) => world.checker.warned(text)],
  [process.env, 'XDG_STATE_HOME', `${DISK}/lasting`],
  ...Object.entries(FILES).map(onSimulatedDisk),
];

/** From now on this process is the world's. Nothing puts Node's own back, since each swap discards optimised code. */
export function enter(next) {
  const isFirst = world === undefined;
  [world, clock] = [next, next.clock];
  if (!isFirst) return;
  for (const [object, name, standIn] of STAND_INS) object[name] = standIn;
  syncBuiltinESMExports();
}
