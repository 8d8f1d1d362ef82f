/** What an agent is shown of a tool's answer. A search or a diff can return a file that a rule denies. */
import type { Chain } from '../core/grants/chain.ts';
import { ANY } from '../core/grants/resource.ts';
import { partiesOf } from '../core/records/record.ts';
import { findTool, type Service } from '../deployment/config/config.ts';
import { masksOf } from '../deployment/masks.ts';
import { pathOfSegments } from '../resolve/paths.ts';
import { boundedCache } from '../util/cache.ts';
import { Masker } from '../util/masker.ts';
import type { SecretKind } from '../util/secrets.ts';
import { MINUTE_MS } from '../util/time.ts';
import type { Engine } from './engine.ts';

const MAX_KINDS = 16;
const CREDENTIAL = { kind: 'credential' } as const;

/** The call that a message belongs to. */
export interface Subject {
  readonly tool?: string | undefined;
  readonly decisionId?: string | undefined;
  readonly run?: string | undefined;
}

export class Masking {
  readonly #engine: Engine;
  readonly #service: Service;
  readonly #chain: Chain;
  readonly #tokens: () => readonly string[];
  #ofTokens = { key: '', masker: undefined as Masker | undefined };
  /** When a mask was last recorded, by decision. */
  readonly #recorded = boundedCache<{ atMs: number }>(1000);

  /** `tokens` are credentials that change while the service is in use. */
  constructor(engine: Engine, service: Service, chain: Chain, tokens: () => readonly string[] = () => []) {
    [this.#engine, this.#service, this.#chain, this.#tokens] = [engine, service, chain, tokens];
    const fixed = chain.leaf.patterns.flatMap(({ parts }) =>
      parts[0] === 'file:' && !parts.includes(ANY) ? pathOfSegments(parts as string[]) : [],
    );
    if (fixed.length > 0 && service.masks) masksOf(engine.config, service).include(fixed);
  }

  /** The JSON with its secrets masked. The evidence says what kinds they were, and never their values. */
  json(json: string, subject: Subject = {}): string {
    return this.#apply(json, subject, 'json');
  }

  text(text: string, subject: Subject = {}): string {
    return this.#apply(text, subject, 'text');
  }

  #apply(given: string, subject: Subject, form: 'json' | 'text'): string {
    if (!this.#service.masks) return given;
    const { config, policies } = this.#engine;
    const policy = policies.source.current(subject.tool === undefined ? undefined : findTool(config, subject.tool));
    const masker = masksOf(config, this.#service).current(policy instanceof Promise ? undefined : policy);
    const found = new Set<SecretKind>();
    const hidden = masker[form](given, found);
    const result = this.#maskerOfTokens()?.[form](hidden, found) ?? hidden;
    if (result !== given) this.#record(subject, [...found].slice(0, MAX_KINDS));
    return result;
  }

  #maskerOfTokens(): Masker | undefined {
    const tokens = this.#tokens();
    const key = tokens.join();
    if (key !== this.#ofTokens.key)
      this.#ofTokens = { key, masker: new Masker(tokens.map((value) => ({ value, of: CREDENTIAL }))) };
    return this.#ofTokens.masker;
  }

  /** Once a minute at most for one call, and for all that belongs to none, since a server may repeat itself without end. */
  #record({ tool, decisionId, run }: Subject, masks: readonly SecretKind[]): void {
    const last = this.#recorded.get(decisionId ?? '');
    if (last && Date.now() - last.atMs < MINUTE_MS) return;
    this.#recorded.set(decisionId ?? '', { atMs: Date.now() });
    const entry = {
      type: 'reply.masked',
      ...partiesOf(this.#chain.leaf),
      service: this.#service.name,
      tool,
      decisionId,
      run,
      masks,
    } as const;
    void this.#engine.calls.retrying(() => this.#engine.tenant.record(entry));
  }
}
