#!/usr/bin/env node
// A coding agent waits for its hook on each call. In the form that clients are given, it loads nothing else.
const [, client, minutes] =
  /^hook (claude|codex|gemini|opencode)(?: --wait (\d{1,3})m)?$/.exec(process.argv.slice(2).join(' ')) ?? [];

if (client) {
  const { hook, USUAL_WAIT_MS } = await import('../gateways/agent/hook.ts');
  await hook({
    client,
    waitMs: minutes ? Number(minutes) * 60_000 : USUAL_WAIT_MS,
    config: process.env.PROCURA_CONFIG,
  });
} else await import('./start.ts');

export {};
