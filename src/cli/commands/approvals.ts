import type { Command } from 'commander';
import { commandOf, readable, subjectOf } from '../../core/records/readable.ts';
import { projectOf } from '../../deployment/config/checked.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { AnswerOptions, Approval } from '../../engine/admin/approvals.ts';
import type { Said } from '../../evidence/answers.ts';
import type { ChangeSinceSeen } from '../../evidence/last-seen.ts';
import { askers, CAUSES, describePrecedent } from '../../evidence/words.ts';
import { stringify } from '../../util/json.ts';
import { visible } from '../../util/text.ts';
import { act, type ReasonFlag, repeated, withReason } from '../command.ts';
import { actToEnd } from '../ending.ts';
import { amounts, fields, table } from '../output.ts';

const approvalsOf = async (tenant: Tenant) => new (await import('../../engine/admin/approvals.ts')).Approvals(tenant);

/** What would become of the request's call now, for programs and in words. */
async function outlookOn(tenant: Tenant, id: string) {
  const { Engine } = await import('../../engine/engine.ts');
  const { outlookOf } = await import('../../engine/outlook.ts');
  const { describeOutlook } = await import('../../engine/outlook-words.ts');
  const row = await tenant.approval(id);
  const outlook = row && (await outlookOf(new Engine(tenant), row));
  return { outlook, words: outlook && describeOutlook(outlook) };
}

const LONG_VALUE = 200;

interface StandingFlags {
  for?: string;
  calls?: number;
  amount?: string;
  resource?: string[];
  run?: boolean;
  always?: boolean;
}

export function addApprovals(program: Command): void {
  const group = program.command('approvals').description('answer calls that wait for a person');

  const list = group.command('list').description('list the pending ones');
  list.option('--standing', 'list the standing approvals instead');
  act<{ standing?: boolean }>(list, async (tenant, _, { standing }) => {
    const found = await (await approvalsOf(tenant))[standing ? 'standing' : 'list']();
    return {
      json: found,
      text: () => withCauses((standing ? standingTable : pendingTable)(found, projectOf(tenant.config)), found),
    };
  });

  act(group.command('show <id>').description('show all that a request holds'), async (tenant, [id]) => {
    const approval = await (await approvalsOf(tenant)).show(id);
    const { outlook, words } = await outlookOn(tenant, id);
    return { json: { ...approval, outlook }, text: () => describe(approval, words, projectOf(tenant.config)) };
  });

  const answering = (verb: string, description: string, note: string) =>
    group
      .command(verb)
      .description(description)
      .argument('<id>')
      .option('--note <text>', note)
      .option('--digest <digest>', 'answer only if this is the digest that "show" printed');

  const approve = answering('approve', 'let the agent run this request once', 'a note for the evidence')
    .option('--run', "let it stand for the rest of the coding agent's session, a day at most")
    .option('--always', 'let it stand for as long as the grant lasts')
    .option('--for <duration>', 'let it stand for this long, for the same grant, tool and resources')
    .option('--calls <count>', 'let it stand for this many calls, this one included', Number)
    .option('--amount <amount>', "the most that one call may move while it stands (default: the request's own)")
    .option('--resource <pattern>', 'the resources that it stands for, as in a grant; may be repeated', repeated);
  act<AnswerOptions & StandingFlags>(approve, async (tenant, [id], { note, digest, resource, ...reach }) => {
    const isStanding = resource !== undefined || Object.keys(reach).length > 0;
    const standing = isStanding ? { ...reach, resources: resource } : undefined;
    const approval = await (await approvalsOf(tenant)).approve(id, { note, digest, standing });
    const { outlook, words = '' } = await outlookOn(tenant, id);
    const next = approval.standing
      ? `It stands for ${approval.tool} on ${describeStanding(approval, projectOf(tenant.config))}.\nTo end it: procura approvals revoke ${id}`
      : visible(words);
    return { json: { ...approval, outlook }, text: () => `${id} is ${approval.status}. ${next}` };
  });

  const reject = answering('reject', 'refuse this request', 'a note that the agent receives');
  actToEnd<AnswerOptions>(reject, 'rejected', 'the request', async (tenant, [id], options) => {
    const approval = await (await approvalsOf(tenant)).reject(id, options);
    return { json: approval, text: () => `${id} is rejected. The agent is told when it repeats the call.` };
  });

  const revoke = group.command('revoke').description('take back an approval that stands, or is not yet used');
  actToEnd<ReasonFlag>(
    withReason(revoke.argument('<id>')),
    'revoked',
    'the approval',
    async (tenant, [id], options) => {
      const approval = await (await approvalsOf(tenant)).revoke(id, options);
      return { json: approval, text: () => `${id} is revoked. The next such call asks again.` };
    },
  );
}

const pendingTable = (pending: Approval[], project?: string): string =>
  table(
    ['APPROVAL', 'TOOL', 'ACTOR', 'AMOUNT', 'ASKED BY', 'EXPIRES', 'FOR'],
    pending.map(({ approvalId, tool, actor, items, asks, precedents, expiresAt }) => [
      approvalId,
      tool,
      actor,
      items.length > 1 ? `${items.length} items` : amounts(items.flatMap(({ money }) => money ?? [])),
      askers(asks, precedents),
      expiresAt,
      subjectOf(items, project),
    ]),
    'Nothing waits for approval.',
  );

const standingTable = (standing: Approval[], project?: string): string =>
  table(
    ['APPROVAL', 'TOOL', 'GRANT', 'STANDS FOR'],
    standing.map((each) => [each.approvalId, each.tool, each.grant, describeStanding(each, project) ?? '']),
    'No approval stands.',
  );

function describeStanding({ standing, items, expiresAt }: Approval, project?: string): string | undefined {
  if (!standing) return undefined;
  const money = standing.amount ? [standing.amount] : items.flatMap((item) => item.money ?? []);
  const upTo = money.length > 1 ? " up to the request's amounts" : money.length > 0 ? ` up to ${amounts(money)}` : '';
  const facts = items.some((item) => item.facts) ? ' with the same facts' : '';
  const calls = standing.calls
    ? `${standing.used} of ${standing.calls} calls used`
    : `any number of calls, ${standing.used} so far`;
  const end = `${standing.run ? 'in this run, ' : ''}until ${standing.always ? 'the grant ends' : expiresAt}`;
  return `${named(standing.resources, project)}${upTo}${facts} ${end} (${calls})`;
}

/** A command has spaces of its own, so beside anything it is set off. */
function named(uris: readonly string[], project?: string): string {
  const names = [...new Set(uris)].map((uri) => readable(uri, project));
  return names.map((name) => (/\s/.test(name) ? `(${name})` : name)).join(' ');
}

/** The ways to approve more than this one call, and what would then pass unasked. */
function offered({ approvalId, status, offers, tool, scope, items }: Approval, project?: string): [string, string][] {
  const flags = offers.filter((offer) => offer !== 'once').map((offer) => `--${offer}`);
  if (status !== 'pending' || flags.length === 0) return [];
  return [
    ['Can stand with', `procura approvals approve ${approvalId} ${flags.join(' or ')}`],
    ['Would stand for', `${tool} on ${named(scope ?? items.flatMap(({ resources }) => resources), project)}`],
  ];
}

const whyAgain = ({ changedFacts }: Approval): string | undefined =>
  changedFacts &&
  `${changedFacts.fields.join(', ')} changed since ${changedFacts.approvalId} was approved. ${changedFacts.advice}`;

/** A fact that changes by itself makes every request ask again, so each cause is given once. */
function withCauses(text: string, pending: Approval[]): string {
  const causes = new Map(pending.toReversed().map((each) => [each.changedFacts?.advice, each]));
  const lines = [...causes.values()].flatMap((each) =>
    each.changedFacts ? visible(`${each.approvalId} asks again: ${whyAgain(each)}`) : [],
  );
  return [text, ...lines].join('\n\n');
}

function describeChange({ field, before = null, after = null, since, approvalId }: ChangeSinceSeen): string {
  const when = approvalId ? `when a person approved ${approvalId}` : 'when it was first looked up';
  return `${field} is ${stringify(after)}, and was ${stringify(before)} ${when} (${since})`;
}

function describeAnswer({ by, at, passkey, via, note }: Said): string {
  const means = via
    ? ', in Slack'
    : passkey
      ? `, with the passkey ${stringify(passkey)}`
      : passkey === ''
        ? ', with a passkey'
        : '';
  return `${by} at ${at}${means}${note === undefined ? '' : `: ${stringify(note)}`}`;
}

/** Every argument, whole. Long ones come first, so that none can scroll the payee out of sight. */
function describe(approval: Approval, outlook: string | undefined, project?: string): string {
  const { approvalId, status, tool, actor, principal, chain, items, args } = approval;
  const values = Object.entries(args).map(([name, value]): [string, string] => [
    `Argument ${stringify(name)}`,
    stringify(value),
  ]);
  const isLong = ([name, value]: [string, string]) => name.length + value.length > LONG_VALUE;
  const command = commandOf(items);
  if (command !== undefined) values.unshift(['Command', command]);
  return fields([
    ['Change', approval.asks.find(({ change }) => change)?.change],
    ...values.filter(isLong),
    ['Approval', `${approvalId} (${status})`],
    ['Tool', tool],
    ['Actor', `${actor}, for ${principal}`],
    ['Chain', chain.join(' > ')],
    ['Purpose', approval.purpose],
    ['Asked by', askers(approval.asks, approval.precedents)],
    ['Asks again', whyAgain(approval)],
    ...values.filter((value) => !isLong(value)),
    ...items.flatMap(({ resources, money, facts }, index): [string, string | undefined][] => {
      const of = items.length > 1 ? ` of item ${index + 1}` : '';
      return [
        [`Resources${of}`, named(resources, project)],
        [`Amount${of}`, money && amounts([money])],
        [`Facts${of}`, facts && stringify(facts)],
      ];
    }),
    ...(approval.precedents ?? []).map((each): [string, string] => [
      items.length > 1 ? `Item ${each.item} may repeat` : 'May repeat',
      describePrecedent(each),
    ]),
    ...(approval.changesSinceSeen ?? []).map((each): [string, string] => [
      items.length > 1 ? `CHANGED in item ${each.item}` : 'CHANGED',
      describeChange(each),
    ]),
    ...approval.answers.map((each): [string, string] => [
      each.said === 'approved' ? 'Approved by' : 'Rejected by',
      describeAnswer(each),
    ]),
    ['Cancelled because', approval.cause && CAUSES[approval.cause]],
    ['Superseded by', approval.supersededBy],
    [status === 'pending' ? 'If approved' : 'Now', outlook],
    ...offered(approval, project),
    ['Stands for', describeStanding(approval, project)],
    ['Expires', approval.expiresAt],
    ['Digest', approval.digest],
  ]);
}
