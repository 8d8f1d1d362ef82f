/** What a host remembers of one session between its events. It is a file, so that it outlasts the host. It allows nothing. */
import { lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Config } from '../../deployment/config/config.ts';
import type { Handle } from '../../engine/entries/remote.ts';
import { statsAt } from '../../resolve/paths.ts';
import { digest } from '../../util/json.ts';
import { DAY_MS } from '../../util/time.ts';

const MAX_OPEN = 256;
const MAX_REMEMBERED = 2000;
const KEEP_MS = 7 * DAY_MS;
/** A file system's clock lags behind the process's. */
const CLOCK_SLACK_MS = 20;

/** A call that the client was let make, or was told to ask a person about. */
export interface OpenCall {
  readonly id: string;
  readonly decisionId: string;
  readonly tool: string;
  readonly grant: string;
  readonly sinceMs: number;
  readonly handle?: Handle | undefined;
  readonly approvalId?: string | undefined;
  /** The files that it writes, and that held nobody else's work. */
  readonly writes: readonly string[];
}

interface Stored {
  hasStarted?: boolean;
  open: OpenCall[];
  written: string[];
  /** Files that it wrote while they held somebody else's work. */
  shared: string[];
  /** When its finished calls ran. */
  spans: [fromMs: number, untilMs: number][];
}

const folderOf = ({ state }: Config): string => join(state, 'runs');
export const fileFor = (config: Config, key: unknown): string => join(folderOf(config), digest(key).slice(-32));

export function store(file: string, value: object): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, JSON.stringify(value), { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}

export function load<T>(file: string): T | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

export class RunMemory {
  readonly #file: string;
  readonly #stored: Stored;

  constructor(config: Config, run: string) {
    this.#file = fileFor(config, run);
    this.#stored = load(this.#file) ?? { open: [], written: [], shared: [], spans: [] };
  }

  get openIds(): string[] {
    return this.#stored.open.map(({ id }) => id);
  }

  /** Whether the log has its start. */
  get hasStarted(): boolean {
    return this.#stored.hasStarted === true;
  }

  set hasStarted(hasStarted: boolean) {
    this.#stored.hasStarted = hasStarted;
    store(this.#file, this.#stored);
  }

  begin(call: OpenCall, shared: readonly string[]): void {
    const stored = this.#stored;
    stored.shared = [...new Set([...stored.shared.filter((file) => !call.writes.includes(file)), ...shared])].slice(
      -MAX_REMEMBERED,
    );
    stored.open = [...stored.open, call].slice(-MAX_OPEN);
    store(this.#file, stored);
  }

  /** The oldest call that is open under this id. Unless it `hasRun`, nothing on disk is taken for its work. */
  end(id: string, hasRun: boolean): OpenCall | undefined {
    const stored = this.#stored;
    const call = stored.open.find((each) => each.id === id);
    if (!call) return undefined;
    stored.open = stored.open.filter((each) => each !== call);
    if (hasRun) {
      stored.written = [...new Set([...stored.written, ...call.writes])].slice(-MAX_REMEMBERED);
      stored.spans = [...stored.spans.slice(1 - MAX_REMEMBERED), [call.sinceMs, Date.now()]];
    }
    store(this.#file, stored);
    return call;
  }

  /** Whether a file is this session's work alone: its calls made it or found it clean, and nothing has changed it between them. */
  readonly isAgentsWork = (file: string): boolean => {
    const { open, written, shared, spans } = this.#stored;
    const stats = statsAt(file, lstatSync);
    if (!stats || open.some(({ handle, writes }) => handle && writes.includes(file))) return true;
    const isInCall = (atMs: number) =>
      spans.some(([fromMs, untilMs]) => fromMs - CLOCK_SLACK_MS <= atMs && atMs <= untilMs + 1);
    // An editor may replace a person's file with a new one, which is born in the call and still holds their work.
    return isInCall(stats.mtimeMs) && !shared.includes(file) && (written.includes(file) || isInCall(stats.birthtimeMs));
  };
}

export function forgetOldRuns(config: Config): void {
  try {
    for (const file of readdirSync(folderOf(config)).map((name) => join(folderOf(config), name)))
      if (Date.now() - statSync(file).mtimeMs > KEEP_MS) rmSync(file, { force: true });
  } catch {
    // There are none, or another host is at it.
  }
}
