/** Each connection out of the sandbox. Only the client's own API is no decision. */
import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { settleHooked } from '../../../engine/entries/hooked.ts';
import { readContent } from '../../../util/files.ts';
import { findProgram, systemPath } from '../../../util/programs.ts';
import { MINUTE_MS, SECOND_MS } from '../../../util/time.ts';
import type { Host } from '../host.ts';
import { REGISTRY_SETTINGS } from './home.ts';

/** A page or an install makes many connections, so one answer covers those that follow it at once. */
const OPEN_FOR_MS = MINUTE_MS;
const REFUSED_FOR_MS = 2 * SECOND_MS;
const WAIT_MS = 45 * SECOND_MS;
const MAX_HOSTS_AT_ONCE = 64;

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[?::1\]?)$/;

/** `name:port`, with one name for loopback. */
export const addressOf = (host: string, port: number | string): string =>
  `${LOOPBACK.test(host) ? 'localhost' : host.toLowerCase().replace(/\.$/, '')}:${port}`;

export const addressOfUrl = ({ hostname, port, protocol }: URL): string =>
  addressOf(hostname, port || (/^(http|ws):$/.test(protocol) ? 80 : 443));

function urlOf(host: string, port: number): string {
  const name = host.includes(':') && !host.startsWith('[') ? `[${host}]` : host;
  return port === 443 ? `https://${name}/` : port === 80 ? `http://${name}/` : `tcp://${name}:${port}`;
}

/** How each tool prints the registry that it would use. */
const QUESTIONS: readonly (readonly [words: readonly string[], line: RegExp])[] = [
  [['npm', 'config', 'get', 'registry'], /.+/g],
  [['go', 'env', 'GOPROXY'], /.+/g],
  [['pip3', 'install', '--help'], /Package Index\s+\(default\s+[^)]+/g],
];

/** Those of the user's own settings. A project's settings are the agent's to write, so they are not asked. */
function registriesOf(home: string): Set<string> {
  const variables = Object.entries(process.env).filter(([name]) =>
    /^(npm_config_.*registry|(pip|uv)_.*index.*|goproxy|yarn_.*registry.*|cargo_registries_.*_index)$/i.test(name),
  );
  const lines = REGISTRY_SETTINGS.flatMap((path) => {
    const text = readContent(join(home, path));
    return typeof text === 'string' ? (text.match(/^[^#;\n]*(registry|index|goproxy|url)[^=:\n]*[=:].*/gim) ?? []) : [];
  });
  const answers = QUESTIONS.flatMap(([[name = '', ...args], line]) => {
    const program = findProgram(name, systemPath());
    const env = { ...process.env, PATH: systemPath().join(delimiter), COLUMNS: '500' };
    return (
      (program &&
        spawnSync(program, args, { cwd: '/', env, encoding: 'utf8', timeout: 10 * SECOND_MS }).stdout?.match(line)) ||
      []
    );
  });
  const urls =
    [...variables.map(([, value]) => value), ...lines, ...answers].join('\n').match(/https?:\/\/[^\s"',|)]+/g) ?? [];
  return new Set(urls.filter((url) => URL.canParse(url)).map((url) => addressOfUrl(new URL(url))));
}

export interface NetworkTerms {
  /** The host asks the network in turn, so it is made second. */
  host(): Host;
  readonly run: string;
  readonly home: string;
  /** The client's own API, and the host itself. */
  readonly free: ReadonlySet<string>;
  toTerminal(text: string): void;
}

export class Network {
  readonly #terms: NetworkTerms;
  readonly #answers = new Map<
    string,
    { readonly isAllowed: boolean; readonly untilMs: number; readonly grant: string }
  >();
  readonly #deciding = new Map<string, Promise<boolean>>();
  #registries: Set<string> | undefined;
  #isClosed = false;

  constructor(terms: NetworkTerms) {
    this.#terms = terms;
  }

  /** For a call that was allowed, and that the client makes from inside. */
  open(url: URL, grant: string): void {
    this.#answers.set(addressOfUrl(url), { isAllowed: true, untilMs: Date.now() + OPEN_FOR_MS, grant });
  }

  async mayConnect(host: string, port: number): Promise<boolean> {
    const address = addressOf(host, port);
    if (this.#terms.free.has(address)) return true;
    try {
      const known = this.#answers.get(address);
      if (known && Date.now() < known.untilMs)
        return (
          known.isAllowed &&
          (await this.#terms.host().opened.use((engine) => engine.authorities.inForce(known.grant))) !== undefined
        );
      if (!this.#deciding.has(address) && this.#deciding.size < MAX_HOSTS_AT_ONCE)
        this.#deciding.set(
          address,
          this.#decide(address, urlOf(address.slice(0, address.lastIndexOf(':')), port)).finally(() =>
            this.#deciding.delete(address),
          ),
        );
      return (await this.#deciding.get(address)) ?? false;
    } catch {
      return false;
    }
  }

  #decide(address: string, url: string): Promise<boolean> {
    const { run, home, toTerminal } = this.#terms;
    const host = this.#terms.host();
    this.#registries ??= registriesOf(home);
    const tool = this.#registries.has(address) ? 'registry' : 'connect';
    return host.opened.use(async (engine) => {
      const call = await host.callOf(engine, tool, { url }, { run });
      const { outcome } = await host.admit(engine, call, { forMs: WAIT_MS, isOver: () => this.#isClosed, toTerminal });
      const isAllowed = outcome.status === 'done';
      for (const [each, { untilMs }] of this.#answers) if (untilMs < Date.now()) this.#answers.delete(each);
      this.#answers.set(address, {
        isAllowed,
        untilMs: Date.now() + (isAllowed ? OPEN_FOR_MS : REFUSED_FOR_MS),
        grant: call.options.grant,
      });
      if (isAllowed) await settleHooked(engine, outcome.value, 'succeeded');
      return isAllowed;
    });
  }

  /** Nothing waits any longer. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#deciding.values());
  }
}
