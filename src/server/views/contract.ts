/**
 * What the console's pages read. It has types alone, so that the browser's code can share it.
 *
 * Times are ISO 8601 and amounts are exact decimals in major units. Every route needs a session of the console, and
 * takes no key and no token. An operator or an auditor sees the whole tenant. Anyone else sees what was granted in their
 * own name, and what is not theirs answers 404.
 */

export type { Version } from '../../analysis/versions.ts';
export type { Why } from '../../analysis/why.ts';
export type { DecisionKind } from '../../core/records/terms.ts';
export type { Amount } from '../../util/money.ts';
export type * from './activity.ts';
export type * from './contract/activity.ts';
export type * from './contract/approvals.ts';
export type * from './downloads.ts';
export type * from './draft.ts';
export type * from './earlier.ts';
export type * from './fates.ts';
export type * from './fields.ts';
export type * from './findings.ts';
export type * from './grants.ts';
export type * from './holds.ts';
export type * from './payments.ts';
export type * from './policy.ts';
export type * from './reach.ts';
export type * from './rules.ts';
export type * from './runs.ts';
export type * from './stops.ts';
export type * from './timeline.ts';
export type * from './tree.ts';
export type * from './trial.ts';
