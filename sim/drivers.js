/** The two ways in which a process reaches the database. Each is a `Store` of src/store/store.ts. */
import { STORE_TIMEOUT_MS } from '../faults/deployment.js';
import { OUTSIDE } from './clock.js';

const forever = () => new Promise(() => {});

/** A subclass has `transact`, `answer`, `flush`, `nowMs`, and `request`, which runs a function where the database is. */
class Driver {
  isClosed = false;
  isReadOnly = false;
  /** No guarantee rests on the log's index. A search finds it empty, and so reads the log. Upkeep cannot reach it. */
  postings = {
    read: async (_, { shards }) => (shards.length > 0 ? [] : Promise.reject(this.failure('it keeps no index'))),
    add: async () => false,
    lines: (tenant, seqs) =>
      this.request(() => ({ lines: seqs.map((seq) => this.database.shelf(tenant).lines[seq]), taken: seqs.length })),
  };

  constructor(world, process) {
    Object.assign(this, { world, process, clock: world.clock, database: world.database });
  }

  failure(cause, inDoubt) {
    return new this.world.build.StoreError(cause, inDoubt);
  }

  /** What a commit is made under. */
  get origin() {
    return { process: this.process, policy: this.world.policy };
  }

  page(tenant, start, end, limit = Infinity) {
    const read = () => this.database.shelf(tenant).lines.slice(Math.max(0, start), end);
    return this.request(read).then((lines) =>
      lines.length > limit ? { lines: lines.slice(0, limit), next: start + limit } : { lines },
    );
  }

  logSize(tenant) {
    return this.request(() => this.database.shelf(tenant).lines.length);
  }

  async setting(key, initial) {
    if (initial !== undefined) await this.replaceSetting(key, undefined, initial);
    return this.request(() => this.database.settings.get(key));
  }

  async replaceSetting(key, old, value) {
    const isReplaced = await this.request(() => {
      if (this.database.settings.get(key) !== old) return false;
      this.database.set(key, value);
      return true;
    });
    await this.flush();
    return isReplaced;
  }

  tenants() {
    return this.request(() => this.database.tenants());
  }

  register() {
    return this.request(() => this.process.name);
  }

  departed(names) {
    const isGone = (each) => each !== this.process && (!each.isAlive || each.absentUntilMs > this.clock.nowMs);
    return this.request(() => names.filter((name) => isGone(this.world.started.find((each) => each.name === name))));
  }

  async close() {
    this.isClosed = true;
  }
}

/** As SQLite: a file with one lock, which a paused process keeps. A commit is seen at once, and durable after a flush. */
export class FileDriver extends Driver {
  nowMs() {
    return this.process.machine.nowMs();
  }

  answer(question) {
    return this.request(() => this.database.answer(question));
  }

  async request(work) {
    return this.process.reachesOut() ? work() : forever();
  }

  async transact(question, work, timeoutMs) {
    const { world, process, clock, database } = this;
    const deadlineMs = clock.nowMs + timeoutMs;
    while (world.writer?.isAlive) {
      if (clock.nowMs >= deadlineMs) throw this.failure('another process has held its lock for too long');
      await clock.sleep(5);
    }
    if (!process.isAlive) return forever();
    const commit = work(database.answer(question, question.probes()));
    const { origin } = this;
    const pauseMs = world.faults.strikes('paused-lock-holder');
    if (pauseMs) {
      world.writer = process;
      process.pause(pauseMs);
      await clock.sleep(0);
      world.writer = undefined;
    }
    if (!process.reachesOut()) return forever();
    if (commit) database.commit(question.tenant, commit, origin);
  }

  /** It runs beside the process, so the answers of two can come in either order. */
  async flush() {
    const { world, clock, database } = this;
    if (!this.process.reachesOut()) return forever();
    const count = database.commits.length;
    await clock.sleep(world.diskMs() + world.faults.strikes('slow-flush'));
    const hasFailed = world.faults.strikes('failed-flush');
    if (!hasFailed || world.random.chance(0.5)) database.flush(count);
    if (hasFailed) throw this.failure('the disk reported an error', true);
  }
}

/** How long the server lets a lock's holder be silent. */
const EVICT_AFTER_MS = STORE_TIMEOUT_MS * 0.4;

/** The server's side of the network: a lock for each tenant, and connections that an outage ends. */
export class Server {
  downUntilMs = 0;
  /** Rises with each outage. */
  life = 0;
  #clock;
  /** By tenant: the session that has the lock, and then those that wait for it. */
  #queues = new Map();

  constructor(clock) {
    this.#clock = clock;
  }

  goDown(forMs) {
    this.downUntilMs = Math.max(this.downUntilMs, this.#clock.nowMs + forMs);
    this.life++;
    for (const { resolve } of [...this.#queues.values()].flat()) this.#clock.after(0, OUTSIDE, resolve);
    this.#queues.clear();
  }

  /** Resolves when the session has the lock, or the server has gone down. */
  lock(tenant, session) {
    const queue = this.#queues.get(tenant) ?? [];
    this.#queues.set(tenant, queue);
    return new Promise((resolve) => {
      if (queue.push({ session, resolve }) === 1) resolve();
    });
  }

  holds(tenant, session) {
    return this.#queues.get(tenant)?.[0]?.session === session;
  }

  unlock(tenant, session) {
    if (!this.holds(tenant, session)) return;
    const queue = this.#queues.get(tenant);
    do queue.shift();
    while (queue[0]?.session.isOver);
    if (queue[0]) this.#clock.after(0, OUTSIDE, queue[0].resolve);
  }
}

/** As PostgreSQL: a commit is durable at once, and any message to or from the server can be late or lost. */
export class NetworkDriver extends Driver {
  /** From this process's steady clock to the server's, as last seen. */
  #offsetMs = this.process.machine.nowMs() - this.clock.nowMs;

  nowMs() {
    return Math.floor(this.clock.nowMs + this.#offsetMs);
  }

  async flush() {}

  async answer(question) {
    const [answer, atMs] = await this.request(() => [this.database.answer(question), this.clock.nowMs]);
    this.#offsetMs = answer.nowMs - atMs;
    return answer;
  }

  /** `steps` start at the server, and may end anywhere. Their result travels back, unless the time is up first. */
  #session(timeoutMs, steps) {
    const { world, clock, process } = this;
    if (!process.reachesOut()) return forever();
    return new Promise((resolve, reject) => {
      const session = { life: world.server.life, inDoubt: false, isOver: false };
      const end = (settle) => (result) =>
        clock.after(world.linkMs(), process, () => {
          timer.run = undefined;
          settle(result);
        });
      const timer = clock.after(timeoutMs, process, () => {
        session.isOver = true;
        reject(this.failure('it did not answer in time', session.inDoubt));
      });
      this.#toServer(session)
        .then(() => steps(session))
        .then(end(resolve), end(reject));
    });
  }

  async #toServer(session) {
    if (this.clock.nowMs < this.process.cutOffUntilMs) await forever();
    await this.clock.sleep(this.world.linkMs(), OUTSIDE);
    this.#requireConnected(session);
  }

  #requireConnected({ life, inDoubt }) {
    const { server } = this.world;
    if (life !== server.life || this.clock.nowMs < server.downUntilMs)
      throw this.failure('the connection broke', inDoubt);
  }

  request(work) {
    return this.#session(STORE_TIMEOUT_MS, () => {
      const result = work();
      this.database.flush();
      return result;
    });
  }

  transact(question, work, timeoutMs) {
    const { world, process, clock, database } = this;
    const { server, faults } = world;
    const { tenant } = question;
    const probes = question.probes();
    return this.#session(timeoutMs, async (session) => {
      await server.lock(tenant, session);
      this.#requireConnected(session);
      const eviction = clock.after(EVICT_AFTER_MS, OUTSIDE, () => server.unlock(tenant, session));
      const answer = database.answer(question, probes);
      const offsetMs = answer.nowMs - clock.nowMs;

      await clock.sleep(world.linkMs(), process);
      if (session.isOver) return server.unlock(tenant, session);
      this.#offsetMs = offsetMs;
      if (faults.strikes('repeated-work')) work(answer);
      const commit = work(answer);
      const { origin } = this;
      const pauseMs = faults.strikes('paused-lock-holder');
      if (pauseMs) {
        process.pause(pauseMs);
        await clock.sleep(0);
      }
      session.inDoubt = commit !== undefined;
      if (!process.reachesOut() || (commit && faults.strikes('lost-request'))) await forever();

      await this.#toServer(session);
      eviction.run = undefined;
      const lateMs = commit && faults.strikes('late-commit');
      if (lateMs) await clock.sleep(lateMs);
      if (!server.holds(tenant, session)) throw this.failure('the server ended the connection', session.inDoubt);
      if (commit) database.commit(tenant, commit, origin);
      database.flush();
      server.unlock(tenant, session);
      if (commit && faults.strikes('lost-acknowledgement')) await forever();
    });
  }
}
