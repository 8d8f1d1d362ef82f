/** The image's health check: exits with 0 if the server on this port of loopback is ready, with or without TLS. */
import http from 'node:http';
import https from 'node:https';

// The certificate names the public address, and nothing is sent or learnt that needs protecting.
const options = { host: '127.0.0.1', port: process.argv[2], path: '/readyz', rejectUnauthorized: false };

const ask = (client) =>
  new Promise((resolve, reject) => {
    client.get({ ...options, signal: AbortSignal.timeout(4000) }, resolve).on('error', reject);
  });

try {
  const response = await ask(http).catch(() => ask(https));
  console.log(Buffer.concat(await response.toArray()).toString());
  process.exit(response.statusCode === 200 ? 0 : 1);
} catch (error) {
  console.log(error.message);
  process.exit(1);
}
