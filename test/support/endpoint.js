import { randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { loopback } from './guarded.js';

/** A receiver of signed requests. `answer` gives its JSON, a status, or nothing to stay silent. `heard` are those that verify. */
export async function endpoint(answer) {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const self = { answer, heard: [] };
  const { url, stop } = await loopback(async (response, request) => {
    const message = new Webhook(secret).verify(await text(request), request.headers);
    self.heard.push(message);
    const given = await self.answer(message.data);
    if (typeof given === 'number') response.writeHead(given, { location: url }).end();
    else if (given) response.end(JSON.stringify(given));
  });
  return Object.assign(self, { settings: { url, secret }, stop });
}
