// The trajectory, the radius and the suggestions, on a flat map with one scale in both directions.

import { byId, svg } from "./dom.js";
import { distance, nameOf } from "./format.js";

const KM_PER_DEGREE = 111.195;
const MARGIN = 30;
const SMALLEST_SPAN_KM = 0.6;
const STEP = 24;
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

export const isPlace = (item) => typeof item.latitude === "number";

/** Into -180 to 180, so that a map can lie across the 180th meridian. */
const wrapped = (degrees) => ((((degrees + 180) % 360) + 360) % 360) - 180;

/** Fits the places, and a circle round the first of them, into a box of pixels. */
function projection(places, radiusKm, width, height) {
  const [origin] = places;
  const kmEast = KM_PER_DEGREE * Math.max(Math.cos((origin.latitude * Math.PI) / 180), 0.01);
  const east = (place) => wrapped(place.longitude - origin.longitude) * kmEast;
  const south = (place) => (origin.latitude - place.latitude) * KM_PER_DEGREE;
  const [across, down] = [east, south].map((measure) => {
    const offsets = [-radiusKm, radiusKm, ...places.map(measure)];
    const [low, high] = [Math.min(...offsets), Math.max(...offsets)];
    return { middle: (low + high) / 2, span: Math.max(high - low, SMALLEST_SPAN_KM) };
  });
  const scale = Math.min((width - 2 * MARGIN) / across.span, (height - 2 * MARGIN) / down.span);
  return {
    scale,
    point: (place) => [width / 2 + (east(place) - across.middle) * scale, height / 2 + (south(place) - down.middle) * scale],
    place: (x, y) => ({
      latitude: Math.max(-90, Math.min(90, origin.latitude - ((y - height / 2) / scale + down.middle) / KM_PER_DEGREE)),
      longitude: wrapped(origin.longitude + ((x - width / 2) / scale + across.middle) / kmEast),
    }),
  };
}

/** A grid whose squares are a round distance, and a bar that names it. */
function ruler(scale, width, height) {
  const power = 10 ** Math.floor(Math.log10(100 / scale));
  const km = [5, 2, 1].map((step) => step * power).find((step) => step * scale <= 100) ?? power;
  const side = km * scale;
  const lines = [];
  for (let x = 14; x < width; x += side) lines.push(`M${x} 0V${height}`);
  for (let y = height - 14; y > 0; y -= side) lines.push(`M0 ${y}H${width}`);
  return [
    svg("path", { class: "grid", d: lines.join("") }),
    svg("path", { class: "bar", d: `M14 ${height - 19}v5h${side}v-5` }),
    svg("text", { class: "scale", x: 19, y: height - 21 }, distance(km)),
  ];
}

export function showMap({ trail, suggestions, position, radiusKm }, choose, move) {
  const map = byId("map");
  const { width, height } = map.getBoundingClientRect();
  const places = [position, ...trail, ...suggestions].filter((place) => place && isPlace(place));
  if (places.length === 0 || width === 0) return map.replaceChildren();

  const { scale, point, place } = projection(places, position ? radiusKm : 0, width, height);
  const circle = (kind, at, r, ...children) => {
    const [cx, cy] = point(at);
    return svg("circle", { class: kind, cx, cy, r }, ...children);
  };
  const pin = (item, index) => {
    const onclick = (event) => (event.stopPropagation(), choose(item));
    const parts = [svg("title", {}, nameOf(item)), svg("circle", { r: 10 }), svg("text", {}, `${index + 1}`)];
    return svg("g", { class: "pin", transform: `translate(${point(item)})`, onclick }, ...parts);
  };
  const layers = [
    ...ruler(scale, width, height),
    position && radiusKm && circle("radius", position, radiusKm * scale),
    svg("polyline", { class: "trail", points: trail.map(point).join(" ") }),
    ...trail.map((event) => circle("stop", event, 5, svg("title", {}, nameOf(event)))),
    ...suggestions.map((item, index) => isPlace(item) && pin(item, index)).reverse(),
    position && circle("here", position, 13),
  ];
  map.replaceChildren(...layers.filter(Boolean));

  map.onclick = (event) => {
    const box = map.getBoundingClientRect();
    move(place(event.clientX - box.left, event.clientY - box.top));
  };
  map.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const [x, y] = position ? point(position) : [width / 2, height / 2];
    const [right, down] = ARROWS[event.key];
    move(place(x + right, y + down));
  };
}
