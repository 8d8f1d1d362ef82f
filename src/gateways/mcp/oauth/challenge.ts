import { messageOf, refusal } from '../../../util/errors.ts';
import { SECOND_MS } from '../../../util/time.ts';
import { handshakeFor } from '../bridge/translate.ts';
import { encode } from '../jsonrpc.ts';
import { POST, Wire } from '../upstream/wire.ts';
import type { Target } from './target.ts';

const ANSWER_WITHIN_MS = 30 * SECOND_MS;

/** The `WWW-Authenticate` with which a server meets a stranger. Empty if it lets one in, as some do until a tool is called. */
export async function challengeOf({ service, config }: Target): Promise<string> {
  const wire = new Wire(service, config, {});
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
  const body = encode({ id: 0, method: 'initialize', params: handshakeFor(undefined) });
  try {
    // An SSE server may take nothing but a GET at this URL.
    for (const request of [
      { method: 'POST', headers: POST, body },
      { method: 'GET', headers: { accept: 'text/event-stream' } },
    ]) {
      const response = await wire.send({ ...request, signal });
      response.body.on('error', () => {}).destroy();
      if (response.statusCode === 401 || response.statusCode === 200)
        return [response.headers['www-authenticate'] ?? []].flat().find((each) => /^bearer /i.test(each)) ?? '';
    }
    return '';
  } catch (error) {
    throw refusal('SERVICE_UNAVAILABLE', messageOf(error));
  } finally {
    await wire.close();
  }
}
