/** A git remote on loopback, over smart HTTP, that takes a push only with the password. */
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

export async function gitRemote(folder, login) {
  execFileSync('git', ['init', '--quiet', '--bare', folder]);
  const remote = { pushes: 0 };
  const server = createServer(async (request, response) => {
    const input = await buffer(request);
    if (request.headers.authorization !== `Basic ${btoa(login)}`)
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    const { pathname, search } = new URL(request.url, 'http://remote');
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: folder,
      GIT_HTTP_EXPORT_ALL: '1',
      REMOTE_USER: 'user',
      REQUEST_METHOD: request.method,
      PATH_INFO: pathname.replace('/project.git', ''),
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
    };
    const { stdout } = spawnSync('git', ['http-backend'], { env, input });
    if (pathname.endsWith('/git-receive-pack')) remote.pushes++;
    const end = stdout.indexOf('\r\n\r\n');
    const headers = stdout.subarray(0, end).toString().split('\r\n');
    response.writeHead(200, Object.fromEntries(headers.map((line) => line.split(': ')))).end(stdout.subarray(end + 4));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(remote, { host: `127.0.0.1:${server.address().port}` });
}
