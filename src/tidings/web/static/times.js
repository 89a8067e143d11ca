// Times and days as the viewer's clock and language have them.

const DAY_MS = 86_400_000;
const UNITS = [["year", 31_557_600], ["month", 2_629_800], ["day", 86_400], ["hour", 3600], ["minute", 60], ["second", 1]];

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const dayAndMonth = format({ weekday: "long", day: "numeric", month: "long" });
const withYear = format({ weekday: "long", day: "numeric", month: "long", year: "numeric" });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

function fromNow(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? UNITS.at(-1);
  return relative.format(Math.round(seconds / size), unit);
}

const WAYS = {
  clock: format({ hour: "2-digit", minute: "2-digit" }),
  date: format({ dateStyle: "medium" }),
  full: format({ dateStyle: "medium", timeStyle: "short" }),
  past: (date) => (Date.now() - date < 60_000 ? "just now" : fromNow(date)),
  due: (date) => (date - Date.now() < 1000 ? "now" : fromNow(date)),
};

export function localize(root, which = "time") {
  for (const time of root.querySelectorAll(which)) {
    const text = WAYS[time.dataset.as](new Date(time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
  return root;
}

export const dayOf = (date) => new Date(date).setHours(0, 0, 0, 0);

/** A day's name, and its date where the name does not give that. */
export function nameOfDay(day) {
  const date = new Date(day);
  const name = ["Today", "Yesterday"][Math.round((dayOf(Date.now()) - day) / DAY_MS)];
  if (name) return [name, dayAndMonth(date)];
  return [date.getFullYear() === new Date().getFullYear() ? dayAndMonth(date) : withYear(date)];
}

/** A time on a date with the viewer's offset, so that a filter's days are the timeline's. The server assumes UTC. */
export function inLocalZone(date, time) {
  const minutes = -new Date(`${date}T${time}`).getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return minutes ? `${date}T${time}${minutes < 0 ? "-" : "+"}${offset}` : date;
}
