// Asking the server for pieces of the page, and putting them in place.

/** A route's reply, under the query in the page's address. */
export async function ask(route, parameters = {}, headers = {}) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(parameters)) query.set(name, value ?? "");
  const reply = await fetch(`${route}?${query}`, { headers });
  if (reply.status === 401) location.reload(); // which shows the sign-in form
  return reply;
}

export async function askFor(kind, route, parameters) {
  const reply = await ask(route, parameters);
  if (!reply.ok) throw new Error(`${route} answered ${reply.status}`);
  return reply[kind]();
}

/** Change something. A refusal is thrown in the server's words. */
export async function send(method, route, body) {
  const reply = await fetch(route, { method, headers: { "Content-Type": "application/json" }, body: body && JSON.stringify(body) });
  const answer = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(answer.error ?? `The server answered ${reply.status}`);
  return answer;
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * Make an element like a fresh one by changing only what differs, so that focus, selection and what is open stay.
 * `keeps` says which elements to leave as they are.
 */
export function morph(old, fresh, keeps) {
  if (keeps(old)) return;
  const own = (name) => name === "open" || name === "disabled";
  for (const { name } of [...old.attributes]) if (!own(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (!own(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  const { value, checked } = fresh;

  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? [...old.children].find((each) => each.id === child.id) : next;
    if (match?.nodeName !== child.nodeName || match.id !== child.id) {
      old.insertBefore(child, next);
      continue;
    }
    while (next && next !== match && !next.id) {
      next = next.nextSibling;
      (next?.previousSibling ?? old.lastChild).remove();
    }
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    if (match.nodeType === Node.ELEMENT_NODE) morph(match, child, keeps);
    else if (match.nodeValue !== child.nodeValue) match.nodeValue = child.nodeValue;
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
  if (old.matches("input, select")) Object.assign(old, { value }, old.type === "checkbox" && { checked });
}
