/** Where the work stands that goes on beside calls. */

/** A grant that was stopped, and may still have approvals under it that say they are open. */
export interface Sweep {
  readonly id: string;
  readonly path: readonly string[];
  readonly seq: number;
}

/** Which bundles serve a tenant's calls. */
export interface ReleaseRow {
  readonly id: string;
  readonly revision: number;
  /** The release, under the deployment's secret. */
  readonly sealed: string;
}

/** How far the upgrade of a tenant's rows has got: its step, and how many that has dealt with, up to which. */
export interface Upgrading {
  readonly id: 'upgrade';
  readonly step: number;
  readonly done: number;
  readonly after: string;
}

/** What archives and erasures have done to a tenant's log. */
export interface Pruning {
  readonly id: string;
  /** Rises with each commit of either, so that whoever read lines can tell that they have not changed since. */
  readonly revision: number;
  /** The records before this one are in archives. */
  readonly archived: number;
  /** Those before this one have been deleted too, unless they are still needed. */
  readonly deleted: number;
  /** The latest archive, and the time of its last record. */
  readonly last?: { readonly file: string; readonly from: number; readonly time: string } | undefined;
  /** Some business keys are kept under the deployment's secret. */
  readonly hasErasedKeys?: true | undefined;
}

/** The process that archives for the retention setting. */
export interface Turn {
  readonly id: string;
  readonly process: string;
  readonly dueAtMs: number;
}

/** The holds of one tool that fell due up to this time have been looked up, or some process is doing so. */
export interface Round {
  readonly id: string;
  readonly untilMs: number;
}

/** The sizes of the latest checkpoints that were handed out in one way. */
export interface Published {
  readonly id: string;
  readonly sizes: readonly number[];
}

/** Which tenant a name stands for. It is a row of the platform's books. */
export interface Registration {
  readonly id: string;
  readonly name: string;
  readonly generation: number;
  /** The first that the name has never had. */
  readonly nextGeneration: number;
  /** Otherwise the name has a tenant only while it has a file. */
  readonly isStored: boolean;
  /** The URLs of the issuers that it has brought. */
  readonly issuers: readonly string[];
  readonly sinceMs: number;
  /** That of the whole register, when this row last changed. */
  readonly revision: number;
}
