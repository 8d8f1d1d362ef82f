/** Tells the person at this machine that a call waits for them, on their terminal and their desktop. */
import { spawn } from 'node:child_process';
import { consoleUrl } from '../../deployment/config/origin.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Approval, Approvals } from '../../engine/admin/approvals.ts';
import { boundedCache } from '../../util/cache.ts';
import { findProgram, systemPath } from '../../util/programs.ts';
import { visible } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';

const MAX_SHOWN_LENGTH = 200;
/** A script that asks without end must not fill a person's screen. The rest are in the inbox. */
const MAX_A_MINUTE = 12;
/** The life of a login link. */
const AWAITED_FOR_MS = 10 * MINUTE_MS;

/** The console, which belongs to a folder that gateways may not import. */
export interface Inbox {
  /** Serves it, if nothing does. Resolves to the secret of a one-time login. */
  open(tenant: Tenant): Promise<string>;
  close(): Promise<void>;
}

export class Notifier {
  readonly #inbox: Inbox;
  readonly #told = boundedCache<true>(10_000);
  #toldAtMs: number[] = [];

  constructor(inbox: Inbox) {
    this.#inbox = inbox;
  }

  /** Somebody may yet follow a link. */
  get isAwaited(): boolean {
    return Date.now() - (this.#toldAtMs.at(-1) ?? 0) < AWAITED_FOR_MS;
  }

  /** Once for each approval. The link logs its reader in, so it goes to the terminal alone, which the agent cannot read. */
  async tell(tenant: Tenant, approvalId: string, toTerminal: (text: string) => void): Promise<void> {
    this.#toldAtMs = this.#toldAtMs.filter((atMs) => Date.now() - atMs < AWAITED_FOR_MS);
    if (
      this.#told.has(approvalId) ||
      this.#toldAtMs.filter((atMs) => Date.now() - atMs < MINUTE_MS).length >= MAX_A_MINUTE
    )
      return;
    this.#told.set(approvalId, true);
    this.#toldAtMs.push(Date.now());
    const approval = await new Approvals(tenant).show(approvalId);
    const what = subjectOf(approval);
    const flags = approval.offers.flatMap((offer) => (offer === 'once' ? [] : `--${offer}`)).join(' | ');
    const secret = await this.#inbox.open(tenant).catch(() => undefined);
    const link = secret ? [`  Answer at ${consoleUrl(tenant.config, `approvals/${approvalId}`)}#login=${secret}`] : [];
    const command = `procura approvals approve ${approvalId}`;
    toTerminal(
      [
        '',
        `procura: the agent waits for your approval: ${what}`,
        ...link,
        `  ${secret ? 'or' : 'Answer'} with: ${command}${flags && ` [${flags}]`}`,
        '',
      ].join('\r\n'),
    );
    toDesktop(`${what}\n${command}`);
  }
}

function subjectOf({ tool, items: [item] }: Approval): string {
  const text = item?.summary ?? `${tool} ${item?.resources.join(' ')}`;
  const rest = text.length - MAX_SHOWN_LENGTH;
  return visible(rest > 0 ? `${text.slice(0, MAX_SHOWN_LENGTH).toWellFormed()} (and ${rest} more characters)` : text);
}

function toDesktop(text: string): void {
  const title = 'Procura: an agent waits for you';
  const [name, ...args] =
    process.platform === 'darwin'
      ? [
          'osascript',
          '-e',
          'on run argv',
          '-e',
          'display notification (item 2 of argv) with title (item 1 of argv)',
          '-e',
          'end run',
          title,
          text,
        ]
      : // A notification's body is markup.
        [
          'notify-send',
          '--app-name=Procura',
          '--',
          title,
          text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`).replaceAll('\\', '\\\\'),
        ];
  const program = findProgram(name as string, systemPath());
  if (program)
    spawn(program, args, { stdio: 'ignore', cwd: '/' })
      .on('error', () => {})
      .unref();
}
