import { setTimeout as sleep } from 'node:timers/promises';
import { ALWAYS_MS } from '../../core/policy/rules.ts';
import type { RecordedAssertion } from '../../core/records/passkey.ts';
import type { Parties, RecordedItem } from '../../core/records/record.ts';
import { knownAs } from '../../deployment/config/people.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { answersTo, type Said, saidOn } from '../../evidence/answers.ts';
import { type ChangedFacts, changedFactsAmong, changedFactsOf } from '../../evidence/changed-facts.ts';
import { type ChangeSinceSeen, changesSinceSeen } from '../../evidence/last-seen.ts';
import { type Answer, answer, refuseAnswer, withdraw } from '../../ledger/answer.ts';
import { precedentsIn, stateAt } from '../../ledger/approvals.ts';
import { confirmed, type PasskeyUse } from '../../ledger/identity/passkeys.ts';
import type { Precedent } from '../../ledger/precedents.ts';
import {
  type Aliased,
  type Approval as ApprovalRow,
  type ApprovalState,
  type Ask,
  argsOf,
  type CancelCause,
  itemsOf,
  type StandingTerms,
} from '../../ledger/rows/approvals.ts';
import { longestStandingMs } from '../../ledger/standing.ts';
import { StoreError } from '../../store/store.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { type JsonObject, parseExact } from '../../util/json.ts';
import { formatDuration, formatInstant } from '../../util/time.ts';
import { type ChangeOptions, changeOf, checkedName, checkedNote } from './operator.ts';
import { type StandingOptions, standingTerms } from './standing.ts';

const POLL_EVERY_MS = 100;

/** How the server knows who answers. */
interface Proof extends Aliased {
  readonly isVerified: boolean;
  /** Those that their login gives them. */
  readonly groups?: readonly string[] | undefined;
  readonly via?: Answer['via'];
  /** Checks an assertion against the very terms that will be recorded. */
  confirm?(offered: StandingTerms | undefined): Promise<{ use: PasskeyUse; recorded: RecordedAssertion }>;
}

/** A request that waits for a person, or did. */
export interface Approval extends Parties {
  approvalId: string;
  status: ApprovalState;
  /** The decision that first asked. */
  decisionId: string;
  /** Covers the request, the chain, the facts and whatever asked. */
  digest: string;
  tool: string;
  purpose?: string | undefined;
  /** Every argument. Secret ones are redacted, except by `show` while it is pending. */
  args: JsonObject;
  /** The resources, money and facts of the call, or of each item of a batch. */
  items: RecordedItem[];
  /** The rules and grants that asked, with their terms. */
  asks: (Omit<Ask, 'digest' | 'ttlMs' | 'standingMs'> & {
    /** The longest that it lets an approval stand. */
    standing?: string | undefined;
  })[];
  /** The earlier calls and rejections that it may repeat. */
  precedents?: Precedent[] | undefined;
  /** From `list` and `show`, if a person has approved the same call with other facts. */
  changedFacts?: ChangedFacts | undefined;
  /** From `show`: how its facts differ from those that a person last approved, for any call about the same party. */
  changesSinceSeen?: ChangeSinceSeen[] | undefined;
  /** Why it was cancelled, and the request that has taken its place. */
  cause?: CancelCause | undefined;
  supersededBy?: string | undefined;
  /** The session of the coding agent that asks. */
  run?: string | undefined;
  /** The resources that it would stand for, if they are not all those of its items. */
  scope?: readonly string[] | undefined;
  /** How far an approval of it may reach, besides `standing` with a time or a count. */
  offers: Offer[];
  /** Only `show` has each person's note and passkey. */
  answers: Said[];
  /** If it was approved so, it covers the grant's other calls of this tool on these resources, until it expires. */
  standing?: ReturnType<typeof standingView>;
  note?: string | undefined;
  createdAt: string;
  expiresAt: string;
}

export type Offer = 'once' | 'run' | 'always';

export function offersOf(row: ApprovalRow): Offer[] {
  const longestMs = longestStandingMs(row);
  const offers = { once: true, run: longestMs > 0 && row.run !== undefined, always: longestMs >= ALWAYS_MS };
  return (Object.keys(offers) as Offer[]).filter((offer) => offers[offer]);
}

/** With `always`, it lasts as long as its grant, through renewals too. */
export function standingView({ standing, answers }: ApprovalRow) {
  const isAlways = answers.every((each) => each.standing?.forMs === ALWAYS_MS);
  return standing && { ...standing, ...(isAlways && { always: true }) };
}

/** With its secrets, for as long as the request is pending. */
export const wholeArguments = ({ keys, config }: Tenant, { args, sealedArgs, digest }: ApprovalRow) =>
  parseExact(sealedArgs ? keys.decrypt(sealedArgs, `${config.tenant} ${digest}`) : args) as JsonObject;

export interface AnswerOptions {
  /**
   * The person, whom the host has authenticated. Without it the answer is that of the account which runs
   * this process, and satisfies only a rule that names no approvers, quorum or passkey.
   */
  by?: string | undefined;
  /** The agent receives the note of a rejection. */
  note?: string | undefined;
  /** The digest that the person was shown. The answer is refused if it is another. */
  digest?: string | undefined;
}

export interface ApproveOptions extends AnswerOptions {
  /** Lets the approval cover further calls, where every rule that asks permits it. */
  standing?: StandingOptions | undefined;
}

export class Approvals {
  readonly #tenant: Tenant;

  /** @internal */
  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** The pending ones, oldest first. */
  list(): Promise<Approval[]> {
    return this.#open('pending', () => true);
  }

  /** The standing approvals that are in force, oldest first. */
  standing(): Promise<Approval[]> {
    return this.standingWhere(() => true);
  }

  /** @internal For the server, which shows each person only some. */
  standingWhere(isShown: (row: ApprovalRow) => boolean): Promise<Approval[]> {
    return this.#open('approved', (row) => row.standing !== undefined && isShown(row));
  }

  /** For an approver's eyes: while it is pending, this has the secret arguments too. */
  show(id: string): Promise<Approval> {
    return this.showAmong(id, undefined);
  }

  /** @internal With `principal`, it tells nothing of another principal's calls. */
  async showAmong(id: string, principal: string | undefined): Promise<Approval> {
    const row = await this.#row(id);
    const view = this.#view(row);
    view.answers = (await answersTo(this.#tenant, id))?.answers ?? view.answers;
    if (view.status !== 'pending') return view;
    view.changedFacts = await changedFactsOf(this.#tenant, row);
    view.changesSinceSeen = await changesSinceSeen(this.#tenant, row, principal);
    return { ...view, args: wholeArguments(this.#tenant, row) };
  }

  /** Approving runs nothing. The agent repeats its call, which then runs once. */
  approve(id: string, options: ApproveOptions = {}): Promise<Approval> {
    return this.answerAs(id, 'approved', options);
  }

  /** Takes back an approval that stands, or that is not yet used. The next such call asks again. */
  async revoke(id: string, options?: ChangeOptions): Promise<Approval> {
    const row = await this.#row(checkedName('the approval', id));
    return this.#view(await this.#tenant.commit(withdraw(row, changeOf(options))));
  }

  /** The same call is refused from now until the approval would have expired. */
  reject(id: string, options: AnswerOptions = {}): Promise<Approval> {
    return this.answerAs(id, 'rejected', options);
  }

  /** Resolves when the approval is no longer pending: a person has answered, or it has expired or was cancelled. */
  async wait(id: string, { signal }: { signal?: AbortSignal | undefined } = {}): Promise<Approval> {
    while (true) {
      try {
        const approval = this.#view(await this.#row(id));
        if (approval.status !== 'pending') return approval;
      } catch (error) {
        // A person may take days, and the store may blink meanwhile.
        if (!(error instanceof StoreError) || this.#tenant.store.isClosed) throw error;
      }
      await sleep(POLL_EVERY_MS, undefined, { signal });
    }
  }

  async #open(state: ApprovalState, isWanted: (row: ApprovalRow) => boolean): Promise<Approval[]> {
    const open = await this.#tenant.approvals({ table: 'approvals', by: 'open' });
    const nowMs = this.#tenant.store.nowMs();
    const whatChanged = state === 'pending' ? await changedFactsAmong(this.#tenant, open, open) : undefined;
    return open
      .filter((row) => stateAt(row, nowMs) === state && isWanted(row))
      .sort((a, b) => a.createdAtMs - b.createdAtMs)
      .map((row) => ({ ...this.#view(row), changedFacts: whatChanged?.(row) }));
  }

  async #row(id: string): Promise<ApprovalRow> {
    const row = await this.#tenant.approval(id);
    if (!row) throw refusal('APPROVAL_NOT_FOUND', `there is no approval ${id}`);
    return row;
  }

  /** @internal The server calls it with a proof, whose `isVerified` is false for an account's name. */
  async answerAs(
    id: string,
    verdict: 'approved' | 'rejected',
    { by, note, digest, standing }: ApproveOptions,
    proof?: Proof,
  ): Promise<Approval> {
    const row = await this.#row(checkedName('the approval', id));
    const offered = standing && verdict === 'approved' ? standingTerms(standing, row) : undefined;
    const person = changeOf({ by }).by;
    try {
      const passkey = await proof?.confirm?.(offered);
      const answering = answer(row, verdict, {
        by: person,
        ...knownAs(this.#tenant.config.people, person, proof),
        via: proof?.via,
        verified: proof?.isVerified ?? by !== undefined,
        passkey: passkey?.recorded,
        passkeyName: passkey?.use.passkey.name,
        standing: offered,
        note: checkedNote('the note', note),
        digest,
      });
      const result = await this.#tenant.commit(passkey ? confirmed(passkey.use, answering) : answering);
      if ('code' in result) throw new ProcuraError([result]);
      return this.#view(result);
    } catch (error) {
      if (error instanceof ProcuraError && error.reasonCodes.includes('PASSKEY_REFUSED'))
        await this.#tenant.commit(
          refuseAnswer(row, { by: person, reasonCodes: error.reasonCodes, reason: error.message }),
        );
      throw error;
    }
  }

  #view(row: ApprovalRow): Approval {
    const { id, decisionId, digest, tool, principal, actor, grant, chain, purpose, note } = row;
    return {
      approvalId: id,
      status: stateAt(row, this.#tenant.store.nowMs()),
      decisionId,
      digest,
      tool,
      principal,
      actor,
      grant,
      chain,
      purpose,
      args: argsOf(row),
      items: itemsOf(row),
      asks: row.asks.map(({ digest, ttlMs, standingMs, ...terms }) => ({
        ...terms,
        standing: standingMs === ALWAYS_MS ? 'always' : standingMs ? formatDuration(standingMs) : undefined,
      })),
      cause: row.cause,
      supersededBy: row.supersededBy,
      run: row.run,
      scope: row.scope,
      offers: offersOf(row),
      precedents: row.precedents ? precedentsIn(row) : undefined,
      answers: saidOn(row),
      standing: standingView(row),
      note,
      createdAt: formatInstant(row.createdAtMs),
      expiresAt: formatInstant(row.expiresAtMs),
    };
  }
}
