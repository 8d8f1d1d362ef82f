/** To whom a request is put, and whose answer counts. The console, Slack and the notices all ask here. */
import { groupIn, isAmong, mayBeSameParty } from '../core/grants/party.ts';
import type { ApprovalTerms } from '../core/policy/terms.ts';
import type { Aliased, Answered, Approval, Ask } from './rows/approvals.ts';

/** Someone who might answer. */
export interface Approver extends Aliased {
  readonly id: string;
  readonly roles: readonly string[];
  readonly groups?: readonly string[] | undefined;
  /** False for an account name, which satisfies no rule about who answers. */
  readonly verified: boolean;
}

export type Named = Pick<Answered, 'by' | 'aliases'>;
export type Answerer = Named & Pick<Answered, 'groups' | 'verified' | 'passkey'>;

export const answererOf = ({ id, aliases, groups, verified }: Approver) => ({ by: id, aliases, groups, verified });

export const namesOf = ({ by, aliases = [] }: Named) => [by, ...aliases];

export const mayBe = (who: Named, id: string): boolean => namesOf(who).some((name) => mayBeSameParty(name, id));

/** Two people can have an alias in common, such as a user name, so one of the two must have answered under it. */
export const mayBeOnePerson = (a: Named, b: Named): boolean => mayBe(a, b.by) || mayBe(b, a.by);

/** Those of a person's groups that a request names. No other is stored or recorded. */
export function groupsNamed({ asks }: Approval, groups: readonly string[] = []): string[] | undefined {
  const named = asks.flatMap(({ approvers = [], among = [] }) => [...approvers, ...among]).map(groupIn);
  const theirs = groups.filter((group) => named.includes(group));
  return theirs.length > 0 ? theirs : undefined;
}

export function counts(terms: ApprovalTerms, who: Answerer, { principal }: Approval): boolean {
  const { by, groups, verified, passkey } = who;
  if ((terms.passkey && !passkey) || (!verified && (terms.approvers || terms.quorum > 1))) return false;
  // An account name cannot show that it is not the principal's.
  if (terms.excludePrincipal && (mayBe(who, principal) || !verified)) return false;
  return [terms.approvers, terms.among].every((list) => !list || isAmong(list, by, groups));
}

/** Whether a person is one to whom the request is put. Only they see its secret arguments. */
export const isAsked = ({ id, roles, groups, verified }: Approver, { invited = [] }: Approval): boolean =>
  roles.includes('approver') || (verified && isAmong(invited, id, groups));

/** The last answer to a rejected request is the rejection. */
export const approvedBy = (approval: Approval, terms: Ask): Answered[] =>
  approval.answers
    .slice(0, approval.state === 'rejected' ? -1 : undefined)
    .filter((each) => counts(terms, each, approval));

/** The terms that a person's approval, given with a passkey, would bring nearer to being met. */
export const openTo = (person: Approver, approval: Approval): Ask[] =>
  approval.asks.filter((terms) => {
    const who = { ...answererOf(person), passkey: true } as const;
    const given = approvedBy(approval, terms);
    return (
      given.length < terms.quorum && !given.some((each) => mayBeOnePerson(each, who)) && counts(terms, who, approval)
    );
  });

export const needsPasskey = (person: Approver, approval: Approval): boolean =>
  openTo(person, approval).some(({ passkey }) => passkey);

/** Whether a pending request waits for this person. */
export function awaits(person: Approver, approval: Approval): boolean {
  if (!isAsked(person, approval) || approval.actors.some((id) => mayBe(answererOf(person), id))) return false;
  // An account name answers only a request that it can settle alone.
  return openTo(person, approval).length >= (person.verified ? 1 : approval.asks.length);
}
