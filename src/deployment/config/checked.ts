import type { Segments } from '../../core/grants/resource.ts';
import type { Permitted } from '../../core/grants/root.ts';
import type { Policy } from '../../core/policy/compile.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Bounds } from '../../resolve/validate.ts';
import type { Path } from '../../util/document.ts';
import type { Fenced } from '../../util/fence.ts';
import type { Clients } from './clients.ts';
import type { ConsoleSettings, TenantLogin } from './console.ts';
import type { Endpoints } from './endpoints.ts';
import type { Mail, Slack } from './notices.ts';
import type { People } from './people.ts';
import type { Platform } from './platform.ts';
import type { ProfileFile } from './profiles.ts';
import type { ServiceDocument } from './schema.ts';
import type { Issuer, Serve } from './serve.ts';
import type { Template } from './templates.ts';
import type { Webhook } from './webhook.ts';

export interface Service extends Fenced<Omit<ServiceDocument, 'tools'>> {
  /** A tenant declared its tools, so the fence is round the addresses of their facts and lookups too. */
  readonly isBrought?: true;
  readonly name: string;
  readonly tools: ReadonlyMap<string, Tool>;
  /** Which of them come from its profile. Its server need not have them all. */
  readonly profiled: Pick<ReadonlySet<string>, 'has'>;
}

/** A configuration that was checked, with its paths made absolute. */
export interface Config extends Endpoints {
  /** Where relative paths start. */
  readonly folder: string;
  /** Its id, which is its name unless an earlier tenant had that. */
  readonly tenant: string;
  /** It lives in the store. */
  readonly isStored?: true;
  /** If an earlier tenant had its name: a login from before this time was to that one. */
  readonly addedAtMs?: number;
  readonly platform: Platform;
  /** The tenant that the configuration itself names. */
  readonly ownTenant: string;
  /** What stands before and after a tenant's name in the path of its file. */
  readonly tenants: { readonly before: string; readonly after: string } | undefined;
  readonly issuers: readonly Issuer[];
  /** Those that speak for this tenant alone. */
  readonly tenantIssuers: readonly Issuer[];
  readonly templates: readonly Template[];
  readonly clients: Clients;
  /** The tenant's own provider, if its people do not log in at the console's. */
  readonly login?: TenantLogin | undefined;
  readonly serve: Serve;
  readonly console: ConsoleSettings;
  readonly state: string;
  /** A PostgreSQL URL, before the environment is read. Without one, the store is SQLite under `state`. */
  readonly store: string | undefined;
  readonly keys: string;
  /** A file, or the policy itself. */
  readonly policy: string | object;
  /** What a stored tenant has brought. A call must pass both. */
  readonly tenantPolicy?: Policy | undefined;
  /** Public keys, or their files. With these, only released bundles decide, and `policy` is the candidate. */
  readonly bundleKeys: readonly string[] | undefined;
  readonly explain: boolean;
  /** Calls that grants, rules, limits or approvals would stop are recorded as such, and run. */
  readonly observe: boolean;
  readonly webhook: Webhook | undefined;
  readonly people: People;
  readonly slack: Slack | undefined;
  readonly mail: Mail | undefined;
  /** How long records stay in the store, and where they go then. */
  readonly retention: { readonly forMs: number; readonly folder: string } | undefined;
  readonly seenWindowMs: number;
  readonly permitted: Permitted;
  readonly limits: Bounds['limits'] & {
    readonly replyBytes: number;
    readonly requestValues: number;
    readonly bytesInFlight: number;
    readonly chainDepth: number;
    readonly pendingApprovals: number;
    readonly holds: number;
    readonly storeTimeoutMs: number;
  };
  readonly services: ReadonlyMap<string, Service>;
  /** It guards a coding agent's own tools, as the service `agent`. */
  readonly hasCodingAgent: boolean;
  /** Its file, with the text that was read. */
  readonly file: { readonly path: string; readonly text: string } | undefined;
  /** The profiles that it adds to the shipped ones. */
  readonly profiles: readonly ProfileFile[];
  readonly ownFiles: readonly Segments[];
  /** Those of them that hold keys or the store. */
  readonly privateFiles: readonly Segments[];
  locate(path: Path): string;
}

/** The folder from which paths are shown to people. Only a coding agent has one that they take for granted. */
export const projectOf = ({ hasCodingAgent, folder }: Config): string | undefined =>
  hasCodingAgent ? folder : undefined;
