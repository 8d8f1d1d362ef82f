import { isList, isObject, type Json } from '../base/json.ts';

/** A copy in which no URL has a user, a query or a fragment. Those often hold secrets, and evidence is kept for good. */
export function withBareUrls(value: Json): Json {
  if (isList(value)) return value.map(withBareUrls);
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withBareUrls(member)]));
  if (typeof value !== 'string' || !/^[a-z][a-z0-9+.-]*:\/\/\S*$/i.test(value)) return value;
  return value.replace(/[?#].*/, '').replace(/^([^/]*\/\/)[^/]*@/, '$1');
}
