/** What a database holds, as a list of commits that can be taken back from the end. */
const DUE_BATCH = 500;
const PROBED_LENGTH = 256;

/** Nothing that a process attaches to a row may reach another process. */
const copy = ({ id, lookup, due, body }) => ({ id, lookup, due, body });

const ascending = (field) => (a, b) => (a[field] < b[field] ? -1 : a[field] > b[field] ? 1 : a.id < b.id ? -1 : 1);

/** For each way to read many rows: which, and in what order. */
const SEARCHES = {
  prefix: [({ lookup }, { key }) => lookup !== null && lookup >= key && lookup < `${key}~`, ascending('lookup')],
  after: [({ id }, { key }) => id > key, ascending('id')],
  open: [({ lookup }) => lookup !== null, ascending('lookup')],
  all: [() => true, ascending('id')],
  due: [({ due }, _, nowMs) => due !== null && due <= nowMs, ascending('due')],
};

class Table {
  #rows = new Map();
  #byLookup = new Map();

  /** Returns the row that was there. */
  set(id, row) {
    const old = this.#rows.get(id);
    this.#byLookup.get(old?.lookup)?.delete(old);
    if (!row) this.#rows.delete(id);
    else this.#rows.set(id, row);
    if (row && row.lookup !== null)
      this.#byLookup.set(row.lookup, (this.#byLookup.get(row.lookup) ?? new Set()).add(row));
    return old;
  }

  select(read, nowMs) {
    if (read.by === 'id') return this.#rows.has(read.key) ? [copy(this.#rows.get(read.key))] : [];
    if (read.by === 'lookup') return this.#byLookup.has(read.key) ? [...this.#byLookup.get(read.key)].map(copy) : [];
    const [passes, order] = SEARCHES[read.by];
    const except = new Set(read.except);
    const rows = [...this.#rows.values()].filter((row) => passes(row, read, nowMs) && !except.has(row.id));
    return rows
      .sort(order)
      .slice(0, read.by === 'due' ? DUE_BATCH : read.limit)
      .map(copy);
  }
}

class Shelf {
  lines = [];
  entries = [];
  #tables = new Map();

  table(name) {
    if (!this.#tables.has(name)) this.#tables.set(name, new Table());
    return this.#tables.get(name);
  }
}

export class Database {
  /** Oldest first. */
  commits = [];
  /** How many of them a power cut would leave. */
  durable = 0;
  settings = new Map();
  #shelves = new Map();
  #checker;

  /** `machine` is where it takes the time from. */
  constructor(machine, checker) {
    this.machine = machine;
    this.#checker = checker;
  }

  shelf(tenant) {
    if (!this.#shelves.has(tenant)) this.#shelves.set(tenant, new Shelf());
    return this.#shelves.get(tenant);
  }

  tenants() {
    return [...this.#shelves].filter(([, { lines }]) => lines.length > 0).map(([name]) => name);
  }

  answer({ tenant, after, reads }, probes = []) {
    const shelf = this.shelf(tenant);
    const nowMs = this.machine.nowMs();
    const has = ({ tenant, seq, text }) =>
      this.shelf(tenant).lines[seq]?.slice(0, PROBED_LENGTH).includes(text) ?? false;
    const entries = shelf.entries.slice(Math.max(0, after - (shelf.entries[0]?.position ?? 0)));
    if (entries[0]?.position === after) entries[0] = { ...entries[0], body: '' };
    return {
      nowMs,
      nextSeq: shelf.lines.length,
      history: this.settings.get('history'),
      found: probes.map(has),
      entries,
      rows: reads.map((read) => shelf.table(read.table).select(read, nowMs)),
    };
  }

  /** `origin` is for the checker: the `process` that made the commit, and the `policy` that was in force then. */
  commit(tenant, { records, entry, fold }, origin) {
    const shelf = this.shelf(tenant);
    const { lines, entries } = shelf;
    const [lineCount, entryCount] = [lines.length, entries.length];
    if (entry && entry.position !== (entries.at(-1)?.position ?? 0) + 1)
      this.#checker.violated('survival', `the journal of ${tenant} was given the entry ${entry.position} out of turn`);
    const replaced = [];
    if (fold) shelf.entries = [];
    for (const [name, rows] of fold ?? []) {
      const table = shelf.table(name);
      for (const [id, row] of rows) replaced.push([table, id, table.set(id, row && copy(row))]);
    }
    if (entry) shelf.entries.push({ ...entry });
    lines.push(...records);
    const undo = () => {
      for (const [table, id, row] of replaced) table.set(id, row);
      shelf.entries = entries;
      [lines.length, entries.length] = [lineCount, entryCount];
    };
    const commit = { process: origin.process, policy: origin.policy, tenant, isFold: !!fold, isDurable: false, undo };
    this.commits.push(commit);
    this.#checker.committed(commit, records, lineCount);
  }

  set(key, value) {
    const old = this.settings.get(key);
    this.settings.set(key, value);
    this.commits.push({ isDurable: false, undo: () => this.settings.set(key, old) });
  }

  /** Makes the first `count` commits durable. */
  flush(count = this.commits.length) {
    for (; this.durable < count; this.durable++) this.commits[this.durable].isDurable = true;
  }

  /** Keeps the first `count` commits. */
  goBackTo(count) {
    const lost = this.commits.splice(count);
    for (const { undo } of lost.toReversed()) undo();
    this.durable = Math.min(this.durable, count);
    this.flush();
    if (lost.length > 0) this.#checker.lost(lost, this.commits);
  }
}
