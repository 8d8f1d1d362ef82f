/** The headers of a session of the console, for a link that was issued. */
export async function logIn(url, { secret }) {
  const response = await fetch(`${url}/console/api/login`, { method: 'POST', body: JSON.stringify({ secret }) });
  return { cookie: response.headers.get('set-cookie').split(';')[0], 'procura-session': (await response.json()).token };
}
