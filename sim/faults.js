/** What goes wrong in a world, and when. */
import { STORE_TIMEOUT_MS } from '../faults/deployment.js';
import { OUTSIDE } from './clock.js';
import { STATE } from './deployment.js';

const DAY_MS = 86_400_000;

/** Shorter than a turn, about as long as a deadline, or longer than a decision holds. */
const someTime = (random) =>
  random.between(2, Number(random.weighted({ 20: 4, 300: 3, [3 * STORE_TIMEOUT_MS]: 3, 40000: 0.3 })));

/** A witness is never flushed, so each file is left as it is, as it was earlier, torn, or not at all. */
function cutPower({ random, processes, checker, earlierWitnesses }, machine) {
  for (const each of [...processes]) if (each.machine === machine) each.crash();
  for (const [path, text] of machine.witnesses) {
    const earlier = earlierWitnesses.get(machine)?.get(path) ?? '';
    const cut = random.between(0, text.length);
    machine.files.set(path, random.pick([text, earlier, text.slice(0, cut) + earlier.slice(cut), '']));
  }
  checker.forgot(machine);
}

function loseCommits({ database, random, firstLosable }, most) {
  database.goBackTo(Math.max(firstLosable, database.commits.length - random.between(1, most)));
}

function cutOff(world, process, forMs) {
  process.cutOffUntilMs = process.absentUntilMs = world.clock.nowMs + forMs;
  world.trouble(forMs);
}

function stopServer(world) {
  const forMs = someTime(world.random);
  world.server.goDown(forMs);
  world.trouble(forMs);
  // Each process finds the server again in its own time.
  for (const each of world.processes)
    cutOff(world, each, forMs + world.random.pick([0, 0, 1500]) * world.random.fraction());
}

/** Half of the steps are soon corrected. No clock is ever two days wrong, so a nonce's seven days never end. */
const stepClock = (direction) => (world, process) => {
  const { clock, random, database } = world;
  const machine = random.chance(0.75) ? database.machine : process.machine;
  const before = machine.offsetMs;
  const set = (offsetMs) => {
    machine.offsetMs = Math.abs(offsetMs) < 2 * DAY_MS ? offsetMs : 0;
    machine.highestOffsetMs = Math.max(machine.highestOffsetMs, machine.offsetMs);
    world.trouble(0);
  };
  set(before + direction * random.between(1000, random.pick([5000, 60_000, DAY_MS, DAY_MS])));
  if (random.chance(0.5)) clock.after(random.between(5, 100), OUTSIDE, () => set(before));
};

/** It strikes the next request that it can. */
const inDriver = (world, _, { name }) => world.faults.armed.set(name, someTime(world.random));

const ANYWHERE = {
  crash({ random }, process) {
    process.contactsLeft = random.between(1, 30);
  },
  shutdown: (_, process) => void process.shutDown(),
  pause(world, process) {
    process.pause(someTime(world.random));
    if (world.server && world.random.chance(0.5)) process.absentUntilMs = process.pausedUntilMs;
  },
  'paused-lock-holder': inDriver,
  'clock-forward': stepClock(1),
  'clock-back': stepClock(-1),
};

const FAULTS = {
  file: {
    ...ANYWHERE,
    /** A commit that the disk has only in part fails its checksum, and is lost with all that follow it. */
    'power-cut'(world) {
      const { database, random } = world;
      cutPower(world, database.machine);
      database.goBackTo(random.between(database.durable, database.commits.length));
    },
    'slow-flush': inDriver,
    'failed-flush': inDriver,
    /** An older state folder is put back, with the witness that it had. */
    restore(world) {
      const { machine } = world.database;
      for (const each of [...world.processes]) each.crash();
      for (const [path] of machine.witnesses) if (path.startsWith(STATE)) machine.files.delete(path);
      loseCommits(world, 200);
    },
  },
  network: {
    ...ANYWHERE,
    'power-cut': (world, { machine }) => cutPower(world, machine),
    'lost-request': inDriver,
    'late-commit': inDriver,
    'lost-acknowledgement': inDriver,
    'repeated-work': inDriver,
    partition: (world, process) => cutOff(world, process, someTime(world.random)),
    outage: stopServer,
    /** `aim` is how many commits the standby has. */
    failover(world, _, { aim }) {
      stopServer(world);
      if (aim) world.database.goBackTo(aim);
      else loseCommits(world, world.random.pick([3, 30]));
    },
    restore(world) {
      stopServer(world);
      loseCommits(world, 200);
    },
  },
};

export const FAULT_NAMES = [...new Set(Object.values(FAULTS).flatMap(Object.keys))];

/** The kinds of database that can have one of these faults. */
export const databasesWith = (names = FAULT_NAMES) =>
  Object.keys(FAULTS).filter((kind) => names.some((name) => name in FAULTS[kind]));

/** Only these lose what was durable. Some worlds have none, so that no other loss can hide behind them. */
const ROLLBACKS = ['restore', 'failover'];

export class Faults {
  /** By name, those that wait for a request, and how long each lasts. */
  armed = new Map();
  /** How many of each have struck. */
  counts = {};
  #world;
  #kinds;
  /** The counts of calls at which faults are due, the last first. */
  #due;

  constructor(world, { calls, faults, only }) {
    const { random } = world;
    this.#world = world;
    // A few kinds at a time meet each other, and themselves, more often than all kinds would.
    const hasRollbacks = random.chance(0.6);
    const kinds = Object.keys(FAULTS[world.kind]);
    this.#kinds = only?.filter((name) => kinds.includes(name)) ?? [
      ...random.shuffled(kinds.filter((name) => !ROLLBACKS.includes(name))).slice(0, random.between(2, kinds.length)),
      ...kinds.filter((name) => hasRollbacks && ROLLBACKS.includes(name)),
    ];
    let last = 0;
    this.#due = Array.from({ length: faults }, () => {
      last = last > 0 && random.chance(0.3) ? Math.min(calls, last + random.between(0, 20)) : random.between(1, calls);
      return last;
    }).sort((a, b) => b - a);
    this.left = faults;
  }

  /** Is told of each call. */
  onCall(count) {
    const { clock, random } = this.#world;
    for (; this.#due.at(-1) <= count; this.#due.pop())
      clock.after(random.fraction() * 5, OUTSIDE, () => this.#inject());
  }

  /** Is told of a rare moment for one kind of fault. If this world has that kind, the next that is due may come now. */
  tempt(name, aim) {
    if (this.#kinds.includes(name) && this.#world.random.chance(0.5) && this.#due.pop()) this.#inject(name, aim);
  }

  #inject(name = this.#world.random.pick(this.#kinds), aim = undefined) {
    const world = this.#world;
    const { random, clock, database } = world;
    const process = random.pick(world.serving());
    if (!process || this.armed.has(name) || process.contactsLeft < Infinity)
      return clock.after(20, OUTSIDE, () => this.#inject());
    // Most power cuts wait for a commit that is not yet flushed.
    if (name === 'power-cut' && !world.server && database.durable === database.commits.length && random.chance(0.95))
      return clock.after(1, OUTSIDE, () => this.#inject(name));
    const inject = FAULTS[world.kind][name];
    inject(world, process, { name, aim });
    if (inject !== inDriver) this.#count(name);
    for (const { machine } of world.processes) world.earlierWitnesses.set(machine, new Map(machine.witnesses));
  }

  #count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
    this.left--;
  }

  /** For a driver: how long this fault lasts, if it strikes now, and otherwise 0. */
  strikes(name) {
    const forMs = this.armed.get(name) ?? 0;
    if (forMs === 0) return 0;
    this.armed.delete(name);
    this.#count(name);
    this.#world.trouble(forMs);
    return forMs;
  }
}
