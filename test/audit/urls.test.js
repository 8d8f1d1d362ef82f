import { expect, test } from 'vitest';
import { withBareUrls } from '../../src/core/records/abridge.ts';

test.each(['postgresql', 'jdbc:postgresql'])('a record keeps neither the login nor the query of a %s URL', (scheme) => {
  const url = `${scheme}://app:hunter2@db/app?password=hunter2`;
  expect(withBareUrls({ urls: [url] })).toEqual({ urls: [`${scheme}://db/app`] });
});
