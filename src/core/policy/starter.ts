/** The rules that Procura ships. A policy takes them for each service that it names under `starter`. */
import { VERBS, type Verb, WRITES } from '../grants/verbs.ts';

const SOURCE = '{c,cc,cpp,cs,ex,go,h,java,js,jsx,kt,md,mjs,php,py,pyi,rb,rs,swift,ts,tsx,vue}';
const TEMPLATE = '{example,sample,template,dist,defaults,schema}';

const SECRET_FILES = [
  '{.env,.env.*,*.env,.envrc,.dev.vars}',
  '*.{pem,key,p12,pfx,jks,keystore,kdbx,tfstate,tfstate.backup,tfvars,tfvars.json}',
  'id_{rsa,dsa,ecdsa,ed25519}',
  '{.ssh,.aws,.azure,.gnupg,.kube,.password-store}/**',
  '{.netrc,.npmrc,.pypirc,.pgpass,.my.cnf,.git-credentials,.vault-token,.htpasswd,.docker/config.json}',
  '{credentials,.credentials,*-credentials,secrets,.secrets,credentials.tfrc}.{json,yaml,yml,toml}',
  '{*service{,-,_}account*,client_secret*,*firebase-adminsdk*}.json',
  '{.config/{gcloud,gh}/**,.cargo/credentials,.gem/credentials,.m2/settings.xml,.codex/auth.json,.gemini/oauth_creds.json,opencode/auth.json}',
  './**/{secrets,.secrets}/**',
  '{file:///run/secrets/**,file:///etc/{shadow,gshadow},file:///proc/*/environ}',
];

const NOT_SECRET = [
  `{.env*.${TEMPLATE},${TEMPLATE}.env,*.${TEMPLATE}.{env,tfvars}}`,
  `{secrets,.secrets}/**/{*.${SOURCE},*.${TEMPLATE},.gitkeep,.gitignore,__pycache__/**}`,
  '{cacert,cert,ca,ca-bundle,ca-certificates,chain,fullchain,*.pub,*public*}.pem',
  '{node_modules,site-packages}/**',
  'file:///{etc/ssl/certs,usr}/**',
  'mcp://*/tables/**',
];

/** What a client, an editor, a shell or git runs outside any sandbox, as soon as it next looks. */
export const SETTINGS = {
  files: ['.mcp.json', 'opencode.json', 'opencode.jsonc', '.envrc', '.pre-commit-config.yaml', 'lefthook.yml'],
  folders: [
    '.claude',
    '.codex',
    '.gemini',
    '.opencode',
    '.cursor',
    '.agents',
    '.vscode',
    '.idea',
    '.husky',
    '.githooks',
    '.devcontainer',
  ],
  ofGit: ['config', 'config.worktree', 'commondir', 'hooks', 'info/attributes'],
} as const;

const SETTINGS_FILES = [
  `{${SETTINGS.files},procura.yaml,mcp.json,.claude.json,claude_desktop_config.json}`,
  `./**/{${SETTINGS.folders}}/**`,
  `~/{${SETTINGS.folders},.config/opencode}/**`,
  'Code/User/{settings,tasks}.json',
  '{.git,.git/**}',
  '{.github/{workflows,actions}/**,.gitlab-ci.yml,.circleci/**,.gitmodules,Jenkinsfile}',
  'node_modules/procura/**',
  './grants/*.yaml',
];

/** A client keeps its agent's notes and worktrees among its settings. */
const NOT_SETTINGS = ['.claude/{plans,projects}/**', './.claude/worktrees/**', '.git/*.lock'];

const has = (trait: string): string => `"${trait}" in traits`;
const ask = { effect: 'approval_required', approval: { standing: 'always' } } as const;

const RULES = {
  secrets: { description: 'Well-known secret files.', resources: SECRET_FILES, except: NOT_SECRET, effect: 'deny' },
  'among-secrets': { description: 'Reading a secret file among others.', when: has('secrets'), ...ask },
  settings: {
    description: 'Files through which an agent could leave its guard, or have a program run later.',
    verbs: WRITES,
    resources: SETTINGS_FILES,
    except: NOT_SETTINGS,
    effect: 'approval_required',
  },
  'worktree-settings': {
    description: "The same files in a client's worktrees.",
    verbs: WRITES,
    resources: [
      `./.claude/worktrees/*/{${SETTINGS.files},procura.yaml,policy.yaml,{.git,.github,${SETTINGS.folders}}/**}`,
    ],
    effect: 'approval_required',
  },
  'runs-later': {
    description: "Other changes to what runs later, such as a package's scripts.",
    when: has('runs_later'),
    ...ask,
  },
  outside: { description: 'Whatever lies outside the project.', when: has('outside'), ...ask },
  external: {
    description: 'Sending and publishing.',
    verbs: ['communicate', 'publish'],
    unless: has('outside'),
    ...ask,
  },
  destructive: {
    description: 'Destroying what cannot be had back, stopping, and whatever touches rights or credentials.',
    verbs: ['delete', 'terminate', 'cancel', 'change_privilege', 'issue_credential', 'revoke_credential'],
    unless: has('recoverable'),
    ...ask,
  },
  unreadable: { description: 'A command that cannot be read.', when: has('unreadable'), ...ask },
  unclassified: {
    description: 'Code that no sandbox confines, and tools whose effect is not known.',
    verbs: ['execute'],
    unless: `confined || ${has('unreadable')}`,
    ...ask,
  },
  money: { description: 'Each payment.', verbs: ['transact'], effect: 'approval_required' },
} as const;

export type StarterRule = keyof typeof RULES;

export const starterRules = (service: string) =>
  Object.entries(RULES).map(([name, rule]) => ({
    name: `${service}-${name}`,
    tools: [`${service}/*`],
    ...rule,
    overridable: true,
  }));

/** The rules that ask about every call with these verbs, whatever its arguments. */
export const rulesAskingFor = (verbs: readonly Verb[]): StarterRule[] =>
  (['destructive', 'external', 'unclassified', 'money'] as const).filter((name) =>
    VERBS.some((verb) => verbs.includes(verb) && (RULES[name].verbs as readonly Verb[]).includes(verb)),
  );
