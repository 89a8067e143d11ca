// What this browser remembers. Where storage is turned off, that is nothing.

const named = (key) => `tidings:${new URL(".", location).pathname}:${key}`;

export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(named(key)));
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    localStorage.setItem(named(key), JSON.stringify(value));
  } catch {}
}
