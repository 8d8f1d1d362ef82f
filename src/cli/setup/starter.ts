/** The starter policy, and the grant of one service. The rules themselves are shipped, and the policy only names services. */
import { dirname } from 'node:path';
import { VERBS } from '../../core/grants/verbs.ts';
import { accountName } from '../../engine/admin/operator.ts';
import { DAY_MS, formatInstant } from '../../util/time.ts';
import { comment, entries } from '../../util/yaml.ts';
import { portable } from './files.ts';
import type { DraftedService, DraftedTool } from './tool.ts';
import { fileOf } from './yaml.ts';

const GRANT_TERM_MS = 90 * DAY_MS;

export const URLS = ['https://**', 'http://**', 'data://**'];

/** What a shell command touches besides web addresses and the project's files. */
export const COMMAND_RESOURCES = ['command://**', 'credential://**', 'ssh://**', 'git://**', 'file:///dev/*'];

/** What a tool that appears later may be guessed to do, money aside. Without these a person could not be asked about it. */
const LATER_VERBS = VERBS.filter((verb) =>
  /^(read|create|update|append|communicate|publish|cancel|delete|execute|change_privilege|issue_credential|terminate)$/.test(
    verb,
  ),
);

/** `rules` comes last, so that a line can be added to the end of the file. */
export const STARTER_POLICY = [
  `default: allow ${comment('whatever the grant covers, unless a rule says otherwise')}`,
  comment("Procura's own rules for these services: secret files are denied, and whatever is risky asks."),
  'starter: []',
  comment('Your rules. Deny beats approval, and an allow rule is an exception to the starter rules, as in:'),
  comment('- { name: tests, commands: ["npm test"], effect: allow }'),
  'rules:',
];

/** The arguments of a tool that name resources of one kind. */
export const argumentsNaming = ({ declared }: DraftedTool, kind: 'path' | 'url' | 'command' | 'sql'): string[] =>
  declared.resources?.flatMap((each) => Object(each)[kind] ?? []) ?? [];

/** Whether it moves files, which is routine where nothing is overwritten. */
const isMove = (tool: DraftedTool): boolean =>
  tool.declared.verbs.toSorted().join() === 'create,delete' && argumentsNaming(tool, 'path').length === 2;

/** Whether it is the call, and not the tool, that the starter rules ask about. */
export const dependsOnCall = (tool: DraftedTool): boolean =>
  tool.profiled?.dependsOnCall ||
  isMove(tool) ||
  tool.declared.only_reads !== undefined ||
  (['command', 'sql'] as const).some((kind) => argumentsNaming(tool, kind).length > 0);

/** The rules that a service needs besides the shipped ones, which see only a shell tool's command. */
export const rulesOf = ({ name, tools }: Pick<DraftedService, 'name' | 'tools'>): object[] =>
  tools.flatMap(({ name: tool, unread = [] }) => {
    const when = unread.map((argument) => `${JSON.stringify(argument)} in args`).join(' || ');
    const rule = { name: `${name}-${tool}-options`, tools: [`${name}/${tool}`], when, effect: 'approval_required' };
    return when ? [rule] : [];
  });

/** The text of a grant that covers all the tools of a service. */
export function grantOf(service: DraftedService, file: string, root: string, nowMs: number): string {
  const { name, tools, folders, extra } = service;
  const takes = (kind: 'url' | 'command') => tools.some((tool) => argumentsNaming(tool, kind).length > 0);
  const stated = [...tools.flatMap(({ declared }) => declared.verbs), ...extra.verbs];
  // A command can do anything anywhere, so it is the policy that tells one from another.
  const verbs = takes('command') ? VERBS : [...stated, ...('changes' in service.settings ? LATER_VERBS : [])];
  // The grant is all that keeps the server's other tools in their folders, so it is not widened to every file for them.
  const ofCommands = folders.length > 0 ? [...COMMAND_RESOURCES, ...URLS] : ['**'];
  const resources = [
    ...folders.map((folder) => `${portable(folder, root, dirname(file)).replace(/\/$/, '')}/**`),
    `mcp://${name}/**`,
    ...(takes('url') ? URLS : []),
    ...(takes('command') ? ofCommands : []),
    ...extra.resources,
  ];
  const budget = 'limits: { budgets: [{ amount: "1000.00", currency: EUR, per: 7d }] }';
  return fileOf('grant', root, dirname(file), [
    comment(`The most that the agent may do at ${name}. The policy can only narrow it.`),
    comment('This file is a draft: what counts is what "procura grants issue" has stored.'),
    ...entries({
      authority_id: name,
      principal: `human:${accountName()}`,
      actor: 'agent:assistant',
      aars_actions: verbs.length > 0 ? VERBS.filter((verb) => verbs.includes(verb)) : ['read'],
      resources: [...new Set(resources)],
      expires_at: formatInstant(nowMs - (nowMs % DAY_MS) + GRANT_TERM_MS),
    }),
    ...(stated.includes('transact') ? [comment(budget)] : []),
  ]);
}
