/** The verbs of AARS 0.1, each with the risk level that Procura gives it. */
const LEVELS = {
  discover: 1,
  read: 2,
  query: 3,
  compute: 3,
  create: 4,
  update: 4,
  append: 4,
  communicate: 5,
  publish: 5,
  cancel: 5,
  delete: 6,
  execute: 6,
  transact: 6,
  change_privilege: 6,
  issue_credential: 6,
  revoke_credential: 6,
  terminate: 6,
  delegate: 7,
  schedule: 7,
  subscribe: 7,
  monitor: 7,
} as const;

export type Verb = keyof typeof LEVELS;

export const VERBS = Object.keys(LEVELS) as [Verb, ...Verb[]];

export const riskClassOf = (verbs: readonly Verb[]): string => `A${Math.max(...verbs.map((verb) => LEVELS[verb]))}`;

export const WRITES: readonly Verb[] = ['create', 'update', 'append', 'delete', 'change_privilege'];
