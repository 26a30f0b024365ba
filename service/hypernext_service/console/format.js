const SPANS = { year: 31557600, month: 2629800, day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en");

export const count = (number) => number.toLocaleString("en");

export const distance = (km) => (km < 1 ? `${Math.round(km * 1000)} m` : `${count(Math.round(km * 10) / 10)} km`);

export function ago(seconds) {
  const [unit, span] = Object.entries(SPANS).find(([, span]) => seconds >= span) ?? [];
  return unit ? relative.format(-Math.floor(seconds / span), unit) : "just now";
}

export const nameOf = (item) => item.title || item.item_id;
