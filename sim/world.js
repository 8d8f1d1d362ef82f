/** One short life of a deployment. Its seed decides what it is like, and all that happens in it. */
import { STORE_TIMEOUT_MS, TENANTS } from '../faults/deployment.js';
import { audit, verifyOffline } from './audit.js';
import { Checker } from './check/checker.js';
import { Client } from './client.js';
import { Clock, OUTSIDE } from './clock.js';
import { Database } from './database.js';
import { FileDriver, NetworkDriver, Server } from './drivers.js';
import { databasesWith, Faults } from './faults.js';
import { Operator } from './operator.js';
import { enter } from './platform.js';
import { Machine, Process } from './process.js';
import { Provider } from './provider.js';
import { randomStream } from './random.js';
import { movesOf } from './workload.js';

/** A request that began just before the end of a fault can still fail a deadline later, and take a queue with it. */
const AFTERMATH_MS = 1.5 * STORE_TIMEOUT_MS;
/** Far longer than the faults of a world can last. */
const STUCK_AFTER_MS = 6 * 3_600_000;

/** Moves come in bursts, a few turns apart. Busy processes take long turns, and put many operations in a commit. */
const PACES = {
  quiet: { burst: 2, turnMs: 0.5 },
  steady: { burst: 24, turnMs: 3 },
  busy: { burst: 96, turnMs: 8 },
};

class World {
  clock = new Clock();
  /** Every process that there has been, and those that there are. */
  started = [];
  processes = [];
  calls = 0;
  policy = 'usual';
  /** Until then, a fault may be why the store did not answer. */
  troubledUntilMs = -1;
  /** By machine, its witnesses as of the last fault. */
  earlierWitnesses = new Map();
  /** Whether a process that ends is started again. */
  isSupervised = true;
  /** While an operator is resuming the store. */
  resuming;

  constructor(build, plan) {
    const { clock } = this;
    const random = randomStream(plan.seed, 'world');
    Object.assign(this, { build, plan, random, entropy: randomStream(plan.seed, 'entropy') });
    this.kind = random.pick(databasesWith(plan.only));
    this.tenants = TENANTS.slice(0, random.chance(0.25) ? 2 : 1);
    this.pace = PACES[random.weighted({ quiet: 1, steady: 3, busy: 8 })];
    this.mishaps = random.pick([0.01, 0.03, 0.1]);
    this.foldAt = random.pick([undefined, { bytes: Infinity, rows: 500 }, { bytes: Infinity, rows: 40 }]);
    this.isVerified = random.chance(0.03) || plan.isFirst;

    const delay = (usualMs) => () => random.fraction() * (random.fraction() < 0.01 ? 20 * usualMs : usualMs);
    this.turnMs = delay(this.pace.turnMs);
    this.diskMs = delay(random.pick([1, 8]));
    this.linkMs = delay(random.pick([0.5, 2]));

    this.checker = new Checker(this);
    this.database = new Database(new Machine(clock), this.checker);
    this.server = this.kind === 'network' ? new Server(clock) : undefined;
    this.faults = new Faults(this, plan);
    this.people = this.tenants.map((tenant) => {
      const client = new Client(this, tenant);
      return { client, operator: new Operator(this, client), provider: new Provider(this, client) };
    });
  }

  driverOf(process) {
    return new (this.server ? NetworkDriver : FileDriver)(this, process);
  }

  start(machine) {
    const process = new Process(this, machine);
    this.processes.push(process);
    return process.open();
  }

  replace(process) {
    this.processes = this.processes.filter((each) => each !== process);
    this.trouble(0);
    const restart = () => this.isSupervised && this.start(process.machine);
    this.clock.after(this.random.between(1, 200), OUTSIDE, restart);
  }

  serving() {
    return this.processes.filter(({ tenants, isClosing }) => tenants && !isClosing);
  }

  trouble(forMs) {
    this.troubledUntilMs = Math.max(this.troubledUntilMs, this.clock.nowMs + forMs + AFTERMATH_MS);
  }

  setPolicy(name) {
    this.policy = name;
    this.checker.changes++;
  }

  onHalt() {
    this.resuming ??= this.#resume().finally(() => {
      this.resuming = undefined;
    });
  }

  async #resume() {
    const resume = ({ tenant }) => this.build.resumeStore(tenant, { reason: 'the store went back' });
    do await this.clock.sleep(this.random.between(1, 300));
    while (!(await this.checker.whileResuming(() => this.people[0].client.command('resume the store', resume))));
  }

  #needsWork() {
    return this.calls < this.plan.calls || this.faults.left > 0;
  }

  async live() {
    const { clock, random, database } = this;
    const machines = this.server ? [new Machine(clock), new Machine(clock)] : [database.machine];
    await Promise.all(Array.from({ length: random.between(2, 3) }, () => this.start(random.pick(machines))));
    this.firstLosable = database.commits.length;

    const moves = this.people.map((people) => movesOf(this, people));
    const { burst, turnMs } = this.pace;
    let running = 0;
    while (running > 0 || this.#needsWork()) {
      // In an outage clients send little, or it would use up the world's calls.
      const isOut = this.resuming || clock.nowMs < this.troubledUntilMs - AFTERMATH_MS;
      const count = this.#needsWork() && running < 60 + burst ? (isOut ? Number(random.chance(0.3)) : burst) : 0;
      running += count;
      for (let made = 0; made < count; made++)
        void random
          .pick(moves)()
          .then(() => running--);
      await clock.sleep(random.between(2, 5) * turnMs);
    }
    await audit(this);
  }
}

/** `plan` has a `seed`, and the least number of `calls` and of `faults`. A violation of a check in `until` ends the world early. */
export async function simulate(build, plan) {
  const world = new World(build, plan);
  const { clock, checker } = world;
  const broke = (error) => checker.violated('survival', `nothing caught ${error?.stack ?? error}`);
  build.SqliteStore.open = async () => world.driverOf(clock.owner);
  process.on('unhandledRejection', broke);
  enter(world);
  const watchdog = clock.after(STUCK_AFTER_MS, OUTSIDE, () => {
    checker.violated('answers', 'a call or a command was never answered, or calls never ran again');
    clock.stop();
  });
  world
    .live()
    .then(() => {
      watchdog.run = undefined;
      checker.closeTrace();
      return world.isVerified && verifyOffline(world);
    })
    .catch(broke)
    .finally(() => clock.stop());
  await clock.run(broke);
  // Node reports a rejection that nothing handled only between two turns of its own loop.
  await new Promise(setImmediate);
  process.off('unhandledRejection', broke);
  return { calls: world.calls, faults: world.faults.counts, ...checker.report() };
}
