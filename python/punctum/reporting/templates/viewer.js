// Moves and zooms the picture. The view is the place at its centre and its width, all in nm.
const byId = id => document.getElementById(id);
const viewer = byId("viewer");
const levels = [...viewer.querySelectorAll(".level")].map(image => ({
  image, ...Object.fromEntries(Object.entries(image.dataset).map(([name, value]) => [name, Number(value)])),
}));
const full = levels.at(-1), width = full.columns * full.step, height = full.rows * full.step;
const whole = { x: full.left + width / 2, y: full.top + height / 2, side: Math.max(width, height) };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const allowed = side => clamp(side, 40 * full.step, whole.side);
let view = whole;

function show({ x, y, side }) {
  side = allowed(side);
  const slack = length => Math.max(length - side, 0) / 2;
  view = {
    x: clamp(x, whole.x - slack(width), whole.x + slack(width)),
    y: clamp(y, whole.y - slack(height), whole.y + slack(height)),
    side,
  };
  const scale = viewer.clientWidth / side;
  const shown = levels.find(level => level.step * scale <= 1.5) ?? full;
  for (const level of levels) {
    const [left, top] = [level.left - view.x, level.top - view.y].map(offset => (offset + side / 2) * scale);
    Object.assign(level.image.style, {
      visibility: level === shown ? "visible" : "hidden",
      width: `${level.columns}px`,
      height: `${level.rows}px`,
      transform: `translate(${left}px, ${top}px) scale(${level.step * scale})`,
    });
  }
  const decade = 10 ** Math.floor(Math.log10(side / 5));
  const length = [5, 2, 1].find(digit => digit * decade <= side / 5) * decade;
  viewer.querySelector("#scale span").textContent = length < 1000 ? `${length} nm` : `${length / 1000} µm`;
  viewer.querySelector("#scale i").style.width = `${length * scale}px`;
}

function placeOf(event) {
  const box = viewer.getBoundingClientRect();
  return {
    x: view.x + ((event.clientX - box.left) / box.width - 0.5) * view.side,
    y: view.y + ((event.clientY - box.top) / box.height - 0.5) * view.side,
  };
}

function zoom(factor, fixed = view) {
  const side = allowed(view.side / factor), ratio = side / view.side;
  show({ x: fixed.x + (view.x - fixed.x) * ratio, y: fixed.y + (view.y - fixed.y) * ratio, side });
}

const move = (right, down) => show({ ...view, x: view.x + right * view.side, y: view.y + down * view.side });
const keys = {
  "+": () => zoom(2), "=": () => zoom(2), "-": () => zoom(0.5), "0": () => show(whole),
  ArrowLeft: () => move(-0.1, 0), ArrowRight: () => move(0.1, 0),
  ArrowUp: () => move(0, -0.1), ArrowDown: () => move(0, 0.1),
};
let held = null;

viewer.addEventListener("wheel", event => {
  if (event.deltaY > 0 && view.side === whole.side) return;  // nothing left to zoom out of, so the page scrolls
  event.preventDefault();
  zoom(2 ** (-clamp(event.deltaY, -120, 120) / 240), placeOf(event));
}, { passive: false });
viewer.addEventListener("dblclick", event => zoom(2, placeOf(event)));
viewer.addEventListener("pointerdown", event => { held = placeOf(event); });
addEventListener("pointermove", event => {
  const place = placeOf(event);
  if (!event.buttons) held = null;
  if (held) show({ ...view, x: view.x + held.x - place.x, y: view.y + held.y - place.y });
  else if (viewer.contains(event.target)) byId("place").value = `x ${place.x.toFixed(0)}, y ${place.y.toFixed(0)} nm`;
});
addEventListener("pointerup", () => { held = null; });
viewer.addEventListener("keydown", event => {
  if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
});
byId("in").onclick = keys["+"];
byId("out").onclick = keys["-"];
byId("all").onclick = keys["0"];
byId("brightness").oninput = event => {
  for (const { image } of levels) image.style.filter = `brightness(${2 ** event.target.value})`;
};
for (const link of document.querySelectorAll("a[data-x]")) {
  link.onclick = () => show({ x: Number(link.dataset.x), y: Number(link.dataset.y), side: 3000 });
}
new ResizeObserver(() => show(view)).observe(viewer);
show(whole);
