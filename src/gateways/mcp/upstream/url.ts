import type { Config, Service } from '../../../deployment/config/config.ts';
import { expandValues } from '../../../util/env.ts';
import { urlOf } from '../oauth/target.ts';
import { NOT_SSE, SseTransport } from './sse.ts';
import { HttpTransport } from './streamable.ts';
import type { Connect, Transport } from './transport.ts';
import { type Credentials, Wire } from './wire.ts';

/** A way to reach a service's `url`. Throws now if the configuration needs a variable that is not set. */
export function overHttp(service: Service, config: Config, credentials: Credentials = {}): Connect {
  urlOf(service);
  expandValues(service.headers);
  return (events) => {
    const wire = new Wire(service, config, credentials);
    if (service.transport === 'sse') return new SseTransport(wire, events);
    // A server that turns the handshake's POST down may have the older transport at the same URL.
    let current: Transport = new HttpTransport(wire, events, async (handshake) => {
      const older = new SseTransport(wire, events);
      const found = await older.open();
      if (!(found instanceof URL)) return found === NOT_SSE ? undefined : found;
      current = older;
      older.request(handshake);
      return 'handed over';
    });
    return {
      request: (request) => current.request(request),
      cancel: (...args) => current.cancel(...args),
      send: (text) => current.send(text),
      close: () => current.close(),
    };
  };
}
