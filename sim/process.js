/** A simulated machine, and a process of the real Procura on it. */
import { OUTSIDE } from './clock.js';
import { STATE } from './deployment.js';

const FIRST_DAY_MS = Date.UTC(2027, 0, 1);
const SECRET = `procura-secret-v1 ${'A'.repeat(43)}\n`;
const HOP_MS = 0.2;
const REOPEN_AFTER_MS = 100;

export class Machine {
  files = new Map([[`${STATE}/keys/secret.key`, SECRET]]);
  /** How far its clock is from the true time. */
  offsetMs = 0;
  highestOffsetMs = 0;
  #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  nowMs(offsetMs = this.offsetMs) {
    return FIRST_DAY_MS + Math.floor(this.#clock.nowMs + offsetMs);
  }

  get witnesses() {
    return [...this.files].filter(([, text]) => text !== SECRET);
  }
}

export class Process {
  isAlive = true;
  isClosing = false;
  pausedUntilMs = 0;
  /** Until then, the database takes it for dead. */
  absentUntilMs = 0;
  /** Until then, nothing that it sends reaches the database. */
  cutOffUntilMs = 0;
  /** It dies in place of the last of this many more contacts with the outside. */
  contactsLeft = Infinity;
  /** By tenant, once it is open: `procura`, and the `tenant` and `engine` behind it. */
  tenants;
  #world;
  #askers = new Set();

  constructor(world, machine) {
    this.#world = world;
    this.machine = machine;
    this.name = `process-${world.started.push(this)}`;
  }

  /**
   * Comes before all that others could notice: a request, a write, a call of the tool, an answer. Crashes between two
   * of these look alike, so this reaches every await. What the process computes afterwards goes nowhere.
   */
  reachesOut() {
    if (--this.contactsLeft <= 0) this.crash();
    return this.isAlive;
  }

  crash() {
    if (!this.isAlive) return;
    this.isAlive = false;
    for (const resolve of this.#askers) this.#world.clock.after(1, OUTSIDE, () => resolve({}));
    this.#world.replace(this);
  }

  pause(forMs) {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, this.#world.clock.nowMs + forMs);
    this.#world.trouble(forMs);
  }

  /** Runs `work` in this process. Resolves to its `value` or its `error`, or to neither if the process died. */
  ask(work) {
    const { clock, random } = this.#world;
    if (!this.isAlive) return Promise.resolve({});
    return new Promise((resolve) => {
      const answer = (result) => {
        if (!this.reachesOut()) return;
        this.#askers.delete(resolve);
        clock.after(random.fraction() * HOP_MS, OUTSIDE, () => resolve(result));
      };
      this.#askers.add(resolve);
      clock.after(random.fraction() * HOP_MS, this, () =>
        work(this).then(
          (value) => answer({ value: value ?? null }),
          (error) => answer({ error }),
        ),
      );
    });
  }

  /** It may start in the middle of an outage. */
  async open() {
    const { clock, checker } = this.#world;
    while (this.isAlive && !this.tenants) {
      const { error } = await this.ask(() => this.#open());
      if (!error) continue;
      checker.failed('opening', error, clock.nowMs);
      await clock.sleep(REOPEN_AFTER_MS);
    }
  }

  /** As `serve` does it: one store for all tenants. Only the size at which a journal is folded is the world's. */
  async #open() {
    const world = this.#world;
    const { build, clock, random } = world;
    const { config } = build;
    // A timer that never ends would keep the clock from ever waiting for the audit.
    const opened = await build.openDeployment(config, { isUnwatched: true });
    const journal = new build.Journal(opened.store, world.foldAt);
    const history = new build.History(opened.store, journal, opened.history.witness);
    const host = { obligations: { audit: () => clock.sleep(random.between(1, 30)) } };
    const tenants = {};
    for (const name of world.tenants) {
      const tenant = new build.Tenant({ ...config, tenant: name }, { ...opened, journal, history });
      await tenant.recover();
      const engine = new build.Engine(tenant, host, { current: () => build.policies[world.policy] });
      tenants[name] = { tenant, engine, procura: new build.Procura(engine) };
    }
    this.tenants = tenants;
  }

  /** Ends as on SIGTERM. */
  async shutDown() {
    this.isClosing = true;
    const engines = Object.values(this.tenants).map(({ engine }) => engine);
    const { error } = await this.ask(() =>
      Promise.all(engines.map((engine) => engine.drain(this.#world.random.pick([0, 2000])))),
    );
    if (error) this.#world.checker.failed('closing', error, 0);
    this.crash();
  }
}
