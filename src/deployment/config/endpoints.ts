/** Who meets obligations, gives hints and supplies state, where Procura has no host's code around it. */
import * as z from 'zod';
import { stringMap } from '../../core/request/declaration.ts';
import { durationMs, listOf, name, strict } from '../../util/fields.ts';
import { SECOND_MS } from '../../util/time.ts';
import { webhook } from './webhook.ts';

const MAX_ENTRIES = 64;

const endpoint = {
  ...webhook.shape,
  headers: stringMap.optional(),
  // A decision holds for 30 seconds.
  timeout: durationMs.refine((ms) => ms <= 25 * SECOND_MS, 'must be 25s at most').default(5 * SECOND_MS),
};

/** One that is told of calls. */
const listener = strict({ ...endpoint, secret_args: z.boolean().default(false) });

const byName = <Value extends z.ZodType>(value: Value) =>
  z
    .record(name, value)
    .refine((entries) => Object.keys(entries).length <= MAX_ENTRIES, `must have at most ${MAX_ENTRIES} entries`);

const provider = strict(endpoint);

export const endpoints = {
  obligations: byName(z.union([z.literal('host', 'must be "host", or have a url and a secret'), listener])).optional(),
  hints: byName(z.union([listener, strict({ hosts: listOf(name) })])).optional(),
  state_providers: byName(provider).optional(),
};

export type Endpoint = z.output<typeof provider>;
export type Listener = z.output<typeof listener>;

type Documents = z.output<z.ZodObject<typeof endpoints>>;

export interface Endpoints {
  /** `host` stands for the code that sends the call: the library's host, or an enforcement point on `/v1`. */
  readonly obligations: ReadonlyMap<string, Listener | 'host'>;
  readonly hints: ReadonlyMap<string, Listener | { readonly hosts: readonly string[] }>;
  readonly stateProviders: ReadonlyMap<string, Endpoint>;
  /** The providers that every tenant inherits. */
  readonly sharedProviders: readonly Endpoint[];
}

/** An entry replaces the shared one of its name whole, so that no shared secret goes to a tenant's own server. */
export const endpointsOf = ({ obligations, hints, state_providers }: Documents, shared?: Endpoints): Endpoints => ({
  obligations: new Map([...(shared?.obligations ?? []), ...Object.entries(obligations ?? {})]),
  hints: new Map([...(shared?.hints ?? []), ...Object.entries(hints ?? {})]),
  stateProviders: new Map([...(shared?.stateProviders ?? []), ...Object.entries(state_providers ?? {})]),
  sharedProviders: shared?.sharedProviders ?? Object.values(state_providers ?? {}),
});
