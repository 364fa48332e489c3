// Calls the gateway. The token lasts as long as this tab, and goes nowhere but into that header.

const KEY = "konsort-token";

export const hasToken = () => Boolean(sessionStorage.getItem(KEY));
export const signIn = (token) => sessionStorage.setItem(KEY, token);
export const signOut = () => sessionStorage.removeItem(KEY);

/** Gives `{ok, status, body}`. A gateway that does not answer gives a body with a message too. */
export async function call(method, route, body) {
  try {
    const response = await fetch(`api/v1/${route}`, {
      method,
      headers: { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(35_000),
    });
    return { ok: response.ok, status: response.status, body: response.status === 204 ? {} : await response.json() };
  } catch {
    return { ok: false, status: 0, body: { message: "The gateway does not answer." } };
  }
}
