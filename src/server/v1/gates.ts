import { type Handle, readHandle } from '../../enforce/remote.ts';
import type { Runtime } from '../../enforce/runtime.ts';
import type { Caller, OperatorCaller } from '../../identity/authenticator.ts';
import { invalidToken } from '../../identity/error.ts';
import type { Role } from '../../ledger/rows.ts';
import type { Gate } from './route.ts';

export const agent: Gate<Caller> = {
  scheme: 'agent',
  admit: (site, request, reply) => site.agent(request, reply, undefined),
};

export const operator = (...roles: Role[]): Gate<OperatorCaller> => ({
  scheme: 'operator',
  note: `Needs the role ${roles.join(' or ')}.`,
  seesDetail: true,
  admit: (site, request) => site.operator(request, roles),
});

/** Whoever reserved a call. It is not rate limited, and works during a shutdown: a call that has begun must be able to end. */
export const reserver: Gate<{ runtime: Runtime; handle: Handle }> = {
  scheme: 'reservation',
  whileDraining: true,
  async admit(site, request) {
    const handle = readHandle(
      site.deployment.keys,
      /^bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '',
    );
    const runtime = handle && (await site.tenants.runtimeOf(handle.tenant));
    if (handle && runtime) return { runtime, handle };
    site.anonymous(request);
    throw invalidToken('this route needs the reservation that /v1/reserve returned');
  },
};
