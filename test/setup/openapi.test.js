import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workspace } from './support.js';

const SHOP = readFileSync(new URL('openapi.yaml', import.meta.url), 'utf8');

test('an OpenAPI description becomes routes that the starter policy decides', async () => {
  const site = workspace({ 'api.yaml': `\ufeff${SHOP.replaceAll('\n', '\r\n')}` });
  const { stderr } = await site.run(['init', '--openapi', 'api.yaml']);
  expect(site.yaml('procura.yaml').services.shop).toMatchObject({
    api: 'https://shop.example/v1',
    headers: { 'X-Key': '${SHOP_KEY}' },
    tools: {
      getOrder: { route: 'GET /orders/{id}', resources: ['mcp://shop/orders/{id}'] },
      exportOrders: { route: 'GET /orders/export' },
      post_photos: { http: { api: 'https://files.shop.example', body: 'bytes' } },
      moveFile: { route: 'POST /files/{+path_in_path}', http: { body: 'form', headers: ['X-Store'] } },
      createRefund: { route: 'POST /refunds', money: { amount: 'amount', currency: 'currency', unit: 'minor' } },
    },
  });
  expect(stderr.match(/\S+(?= is left out)/g)).toEqual(['/reports/{year}.pdf']);
  await site.expectSound();

  const procura = await site.open();
  await procura.grants.issue(site.path('grants/shop.yaml'));
  const call = async (name, args) => (await procura.guard(`shop/${name}`, () => {})(args, { grant: 'shop' })).status;
  expect(await call('getOrder', { id: '7' })).toBe('done');
  expect(await call('getOrder', { id: 'Export' })).toBe('invalid');
  expect(await call('delete_orders_id', { id: '7' })).toBe('approval_required');
  expect(await call('createRefund', { amount: 250, currency: 'EUR', note: null })).toBe('approval_required');
  expect(await call('createRefund', { amount: 0, currency: 'EUR' })).toBe('invalid');
});

test('an API is declared once, unless it is given another name', async () => {
  const site = workspace({ 'api.yaml': SHOP.replace('apiKey, in: header', 'apiKey, in: query') });
  expect((await site.run(['init', '--openapi', 'api.yaml'])).stderr).toContain('so the draft sends none');
  const before = site.files();
  expect((await site.run(['init', '--openapi', 'api.yaml'])).stdout).toContain('already declared, as shop');
  expect(site.files()).toEqual(before);
  await site.run(['init', '--openapi', 'api.yaml', '--name', 'outlet']);
  expect(Object.keys(site.yaml('procura.yaml').services)).toEqual(['shop', 'outlet']);
});

test('a bound that is no number costs no operation', async () => {
  const site = workspace({ 'api.yaml': SHOP.replace(/minimum: (\d+)/, 'minimum: "$1"') });
  expect(site.files()['api.yaml']).toContain('minimum: "');
  await site.cli(['init', '--openapi', 'api.yaml']);
  expect(site.files()['procura.yaml']).toContain('POST /refunds');
});

test.each([
  ['Swagger 2', 'swagger: "2.0"'],
  ['nothing is fetched', SHOP.replace('#/components', 'https://shop.example/more.yaml#/components')],
  ['leads nowhere', SHOP.replace('schemas/Refund', 'schemas/Gone')],
  ['no operation', 'openapi: 3.1.0'],
  ['not OpenAPI 3', 'openapi: { toString: 3 }'],
])('a description that cannot be used writes nothing: %s', async (why, text) => {
  const site = workspace({ 'api.yaml': text });
  expect(await site.cli(['init', '--openapi', 'api.yaml'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(why),
  });
  expect(Object.keys(site.files())).toEqual(['api.yaml']);
});
