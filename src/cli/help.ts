import type { Command } from 'commander';
import { bold, hasColour } from './output.ts';

/** What follows a command's name in the examples of its `--help`. A group shows the first of each of its commands. */
const EXAMPLES: Readonly<Record<string, readonly string[]>> = {
  run: ['claude', '--publish 3000 codex', '-- npm test'],
  hook: ['claude < event.json'],
  init: [
    '-- npx @modelcontextprotocol/server-filesystem ./work',
    '-- https://mcp.example.com/mcp',
    '--openapi openapi.yaml',
  ],
  wrap: ['claude', '', 'codex --yes', '--new-grant', '~/.cursor/mcp.json'],
  unwrap: ['claude', '', '~/.cursor/mcp.json'],
  login: ['notion', 'notion --principal human:controller', 'github --scope repo'],
  logout: ['notion'],
  mcp: ['files --grant coder', 'files --grant coder --context ticket-7', 'files --grant coder --wait 2m'],
  serve: ['', '--host 0.0.0.0 --port 8443'],
  console: ['', '--as human:controller --role approver'],
  'console logout': ['human:controller'],
  check: ['', '--accept'],
  doctor: ['', '--json'],
  explain: [
    'INV-1042',
    `files/read_text_file --grant coder --args '{"path":".env"}'`,
    `agent/shell --confined --args '{"command":"npm test"}'`,
  ],

  'policy test': ['', 'candidate.yaml --fixtures fixtures/', '--save DECISION --name large-payment'],
  'policy diff': ['candidate.yaml'],
  'policy suggest': ['', '--since 7d --write'],
  'policy keygen': ['signing.key'],
  'policy sign': ['--key signing.key', '--key signing.key --acknowledge DIGEST --for 30d'],
  'policy release': ['', '4 --shadow', '4 --tool "bank/*" --risk A6'],
  'policy rollback': ['--reason "it refuses valid invoices"'],
  'policy status': [''],

  'grants issue': [
    '--id coder --actor agent:coder --allow read,update --on "./work/**" --for 8h',
    '--actor agent:payables --allow transact --on "mcp://bank/**" --budget "500 EUR per 7d" --for 30d',
    'grant.yaml --replaces payables',
  ],
  'grants delegate': ['coder --actor subagent:reviewer --allow read --for 1h', 'payables child.yaml'],
  'grants check': ['grant.yaml', 'child.yaml --parent payables'],
  'grants show': ['coder'],
  'grants list': ['', '--json'],
  'grants tree': [''],
  'grants revoke': ['coder --reason "the task is done"', '--actor agent:coder'],
  'grants suspend': ['payables --reason audit'],
  'grants resume': ['payables'],
  'grants renew': ['coder', 'coder --for 7d'],
  'principals block': ['human:controller --reason "left the company"'],
  'principals unblock': ['human:controller'],
  'actors block': ['subagent:clerk --reason "it was compromised"'],
  'actors unblock': ['subagent:clerk'],

  'approvals list': ['', '--standing'],
  'approvals show': ['APPROVAL'],
  'approvals approve': ['APPROVAL', 'APPROVAL --run', 'APPROVAL --always', 'APPROVAL --for 1h --calls 20'],
  'approvals reject': ['APPROVAL --note "use the other account"'],
  'approvals revoke': ['APPROVAL'],
  'holds list': [''],
  'holds check': ['', 'HOLD'],
  'holds commit': ['HOLD --reason "it is on the bank statement"'],
  'holds release': ['HOLD --reason "the bank has no such payment"'],
  'payments list': [
    '--since 2027-01 --until 2027-01 --csv',
    '--grant payables --totals',
    '--file export.jsonl --key evidence.key',
  ],
  'payments reverse': ['DECISION --reason "the bank returned it"', 'DECISION --item 2,5 --reason "closed accounts"'],

  log: ['--follow', '--effect deny --since 24h', '--key INV-001', '--grant payables --csv > payables.csv'],
  'evidence key': ['> evidence.pub'],
  'evidence checkpoint': ['> checkpoint.txt'],
  'evidence export': [
    'evidence.jsonl',
    'march.jsonl --since 2026-03-01 --until 2026-04-01',
    'payables.jsonl --actor agent:payables',
  ],
  'evidence archive': ['2025.jsonl --before 2026-01-01'],
  'evidence erase': ['--principal human:controller --reason "asked to be forgotten"'],
  'evidence receipt': ['DECISION > receipt.json'],
  'evidence verify': ['evidence.jsonl --key evidence.pub', 'evidence.jsonl --key evidence.pub --replay'],
  inspect: ['payables --service bank --level I2'],

  token: ['payables --service bank', 'payables --service bank --for 5m'],
  'tenants list': [''],
  'tenants add': ['acme', 'acme acme.yaml --secret BANK_KEY'],
  'tenants show': ['acme'],
  'tenants change': ['acme acme.yaml', 'acme --secret BANK_KEY'],
  'tenants remove': ['acme --reason "the contract has ended"'],
  'tenants restore': ['acme~1'],
  'agents add': ['agent:payables --key agent.pub.pem --version 1.4.0'],
  'agents list': [''],
  'agents remove': ['agent:payables'],
  'operators add': ['human:controller --role approver --for 30d', 'onboarding --tenant .platform'],
  'operators list': [''],
  'operators remove': ['human:controller'],
  'passkeys list': [''],
  'passkeys reset': ['human:controller --reason "lost the laptop"'],
  'keys public': ['> jwks.json'],
  'keys verify': [
    'disclosure.json --keys jwks.json --service mail',
    'call.jws --receipt --keys jwks.json --service mail',
  ],
  'keys rotate': ['', '--revoke', '--evidence'],
  'keys secret new': ['', '--out staging'],
  'keys secret rotate': [''],
  'keys secret retire': ['', '--force --reason "the key has leaked"'],
  'keys secret list': [''],
  'store copy': ['postgres://procura@db.example/procura'],
  'store backup': ['backup.sqlite'],
  'store resume': ['--reason "restored from the backup of last night"'],
};

/** The headings of the first page, in a newcomer's order. */
const SECTIONS: Readonly<Record<string, readonly string[]>> = {
  'Set up:': ['init', 'wrap', 'unwrap', 'check', 'doctor'],
  'Run:': ['run', 'hook', 'mcp', 'serve', 'console'],
  'Decide what agents may do:': ['grants', 'policy', 'explain', 'approvals', 'holds', 'payments', 'principals'],
  'See what they did:': ['log', 'evidence', 'inspect'],
};
const OTHERS = 'Run a deployment:';

const FIRST_STEPS = ['run', 'init', 'wrap', 'check', 'console', 'log'];

/** The usual slip with these commands is a word that was meant for the server. */
const HINTS: Readonly<Record<string, string>> = {
  init: "Put -- before the server's command. ",
  mcp: "The server's own arguments belong in the configuration. ",
};

const pathOf = (command: Command): string =>
  command.parent ? `${pathOf(command.parent)} ${command.name()}`.trimStart() : '';

const linesOf = (path: string): string[] => (EXAMPLES[path] ?? []).map((rest) => `  procura ${path} ${rest}`.trimEnd());

/** Gives every command its examples, and a pointer to them after a slip. Call it once all commands are added. */
export function completeHelp(program: Command): void {
  const headings = [...Object.keys(SECTIONS), OTHERS];
  const order = Object.values(SECTIONS).flat();
  const rank = (command: Command) => (order.includes(command.name()) ? order.indexOf(command.name()) : order.length);
  (program.commands as Command[]).sort((a, b) => rank(a) - rank(b));
  for (const command of program.commands)
    command.helpGroup(headings.find((heading) => SECTIONS[heading]?.includes(command.name())) ?? OTHERS);
  program.commandsGroup('Help:').helpCommand('help [command]', 'show the help of a command');
  explain(program);
}

function explain(command: Command): void {
  const path = pathOf(command);
  const below = command.commands
    .map((each) => pathOf(each))
    .filter((each) => command.parent || FIRST_STEPS.includes(each));
  const lines = [...linesOf(path), ...below.flatMap((each) => linesOf(each).slice(0, 1))];
  if (lines.length > 0) {
    command.addHelpText('after', ({ error }) => {
      const title = hasColour(error ? process.stderr : process.stdout) ? bold('Examples:') : 'Examples:';
      return ['', title, ...lines].join('\n');
    });
  }
  command.showHelpAfterError(`${HINTS[path] ?? ''}See "${`procura ${path}`.trimEnd()} --help".`);
  for (const each of command.commands) explain(each);
}
