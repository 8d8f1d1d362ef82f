import { createServer } from 'node:http';
import { basename } from 'node:path';
import { supplierRecord } from './workload.js';

/** The facts service. `url` is for a tool's declaration; set `state` to 'down' or 'hung' to take it away. */
export async function supplierService(scope) {
  const service = { state: 'up' };
  const server = createServer((request, response) => {
    if (service.state === 'down') request.socket.resetAndDestroy();
    if (service.state === 'up') response.end(JSON.stringify(supplierRecord(basename(request.url))));
  });
  service.url = `http://127.0.0.1:${await scope.listen(server)}/suppliers/{supplier}`;
  return service;
}
