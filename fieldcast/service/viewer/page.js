// The page: what is chosen, and fetching and showing what follows from that.
// Everything is asked of one forecast by its id, so nothing on the page can come from another.

import { showFan } from "./fan.js";
import { openMap } from "./map.js";
import { forecastChance, showAlerts, showCoverage, showLegend } from "./panels.js";
import { byId, level, number, offer } from "./text.js";

const LOOK_EVERY = 30_000, FRAME = 900; // ms
const linked = new URLSearchParams(location.hash.slice(1));
const chosen = { project: linked.get("project"), origin: linked.get("origin") ?? "latest", layer: "mean", place: {} };
let view = null; // the forecast on show: its address, description, plane and map
let playing = null;

const spaced = (time) => time.replace("T", " ");

async function get(path, parameters = {}) {
  const answer = await fetch(`${path}?${new URLSearchParams(parameters)}`).catch(() => {
    throw new Error("The service does not answer. What is shown may be out of date.");
  });
  if (answer.ok) return answer.json();
  throw new Error((await answer.json().catch(() => ({}))).detail ?? `The service answered ${answer.status}.`);
}

function say(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
}

/** `task` gets a test of whether it is still wanted, which it is not once it has been started again. */
function newest(task) {
  let started = 0;
  return async (...given) => {
    const own = ++started;
    await task(() => own === started, ...given).catch((error) => own === started && say(error.message));
  };
}

const load = newest(async (wanted) => {
  const projects = await get("projects");
  chosen.project = (projects.find(({ name }) => name === chosen.project) ?? projects[0]).name;
  const { latest } = projects.find(({ name }) => name === chosen.project), base = `projects/${encodeURIComponent(chosen.project)}`;
  const [{ forecasts }, record] = await Promise.all([get(`${base}/forecasts`, { limit: 1000 }), get(`${base}/scores`)]);
  if (!wanted()) return;
  const earlier = forecasts.find(({ origin }) => origin === chosen.origin), entry = earlier ?? latest ?? forecasts[0];
  if (!earlier) chosen.origin = "latest";
  offer(byId("project"), projects.map(({ name }) => [name, name]), chosen.project);
  offer(byId("origin"), [["latest", "the latest"], ...forecasts.map(({ origin }) => [origin, spaced(origin)])], chosen.origin);
  history.replaceState(null, "", `#${new URLSearchParams({ project: chosen.project, origin: chosen.origin })}`);
  showCoverage(record);
  if (!entry) {
    byId("forecast").hidden = true;
    if (view) view.address = null;
    return say(`${chosen.project} has no forecast yet. It will appear here when the first one is issued.`);
  }
  const address = `${base}/forecasts/${entry.id}`;
  if (address !== view?.address) await open(address, wanted);
  if (wanted()) say("");
});

async function open(address, wanted) {
  const [forecast, plane, alerts] = await Promise.all([get(address), get(`${address}/view/plane`), get(`${address}/alerts`)]);
  if (!wanted()) return;
  byId("forecast").hidden = false;
  const samePlaces = JSON.stringify(plane) === JSON.stringify(view?.plane); // Then the zoom and the place are kept.
  if (!samePlaces) {
    view?.map.close();
    chosen.place = {};
  }
  view = { address, forecast, plane, alerts, map: samePlaces ? view.map : openMap(plane, pick) };
  describe(view);
  showAlerts(alerts, (id) => {
    pick({ site: plane.ids.indexOf(id) });
    byId("place-card").scrollIntoView({ behavior: "smooth", block: "center" });
  });
  await chooseLayer(byId("layers").querySelector(`[data-layer=${chosen.layer}]`).hidden ? "mean" : chosen.layer);
}

function describe({ address, forecast, plane, alerts }) {
  const { variable, leads, origin } = forecast, { ahead } = leads.at(-1);
  document.title = byId("title").textContent = `Forecast of ${variable}: ${chosen.project}`;
  byId("subtitle").textContent = ahead ? `${ahead} ahead, from data up to ${spaced(origin)}` : `The gaps in ${spaced(origin)}, filled`;
  const issued = new Date(forecast.issued).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
  byId("provenance").textContent = `Issued ${issued} by Fieldcast ${forecast.fieldcast_version}, model ${forecast.model_name}`;
  byId("download").href = `${address}.nc`;
  byId("alerts-download").href = `${address}/alerts?f=csv`;
  if (!byId("lead").max) byId("lead").value = 0;
  byId("lead").max = leads.length - 1;
  byId("place").hidden = !plane.names.length;
  offer(byId("place"), [["", "Find a place…"], ...plane.names.map((text, site) => [site, text]).sort((a, b) => a[1].localeCompare(b[1]))]);
  const lacking = { exceedance: !forecast.thresholds.length, spread: forecast.quantiles.length < 2, alerts: !alerts.rows.length };
  for (const tab of byId("layers").children) tab.hidden = Boolean(lacking[tab.dataset.layer]);
}

function chooseLayer(layer) {
  const { quantiles, thresholds, members, units, leads, adds_up, has_population } = view.forecast;
  const choices = {
    mean: [["mean:0", "Expected value"], ...quantiles.map((share, index) => [`quantile:${index}`, share === 0.5 ? "Median" : `${level(share)} quantile`])],
    exceedance: thresholds.map((value, index) => [`exceedance:${index}`, `More than ${number(value)} ${units}`]),
    member: Array.from({ length: Math.min(members, 200) }, (_, index) => [`member:${index}`, `Member ${index}`]),
  }[layer] ?? [[`${layer}:0`, ""]];
  chosen.layer = layer;
  for (const tab of byId("layers").children) tab.ariaPressed = tab.dataset.layer === layer;
  offer(byId("choice"), choices, byId("choice").value);
  byId("choice").hidden = !choices[0][1];
  byId("total").parentNode.hidden = !adds_up || leads.filter(({ lead }) => lead).length < 2;
  byId("total").nextSibling.textContent = ` ${layer === "alerts" ? "At any time in" : "Total over"} ${leads.at(-1).ahead}`;
  byId("rate").parentNode.hidden = !has_population || ["exceedance", "alerts"].includes(layer);
  return Promise.all([paint(), pick(chosen.place)]);
}

const paint = newest(async (wanted) => {
  const { address, forecast: { leads }, map } = view;
  const [total, rate] = ["total", "rate"].map((id) => byId(id).checked && !byId(id).parentNode.hidden);
  const [layer, index] = byId("choice").value.split(":"), time = byId("lead").valueAsNumber;
  byId("lead").disabled = byId("play").disabled = total || leads.length < 2;
  if (byId("play").disabled) play(false);
  const found = await get(`${address}/view/map`, { layer, index, time, total, rate });
  await map.ready;
  if (!wanted() || map !== view.map) return;
  const spell = found.chances ? forecastChance : number, { ahead, text } = leads[time];
  map.paint(found, spell);
  showLegend(found, spell);
  const [period, reach] = byId("when").children;
  period.textContent = byId("lead").ariaValueText = total ? `All ${leads.at(-1).ahead}` : text;
  reach.textContent = total ? "together" : ahead ? `${ahead} ahead` : "the last period observed";
});

const pick = newest(async (wanted, place) => {
  const { address, forecast, map } = view;
  const fan = await get(`${address}/view/fan`, place);
  if (!wanted() || map !== view.map) return;
  const [layer, index] = byId("choice").value.split(":");
  chosen.place = fan.place;
  byId("place").value = "";
  map.mark(fan.place);
  await showFan(fan, forecast, { exceedance: Number(index), alerts: "epidemic" }[layer]);
});

function play(on) {
  clearTimeout(playing);
  byId("play").ariaPressed = on;
  if (!on) return;
  playing = setTimeout(async () => {
    byId("lead").value = (byId("lead").valueAsNumber + 1) % view.forecast.leads.length;
    await paint();
    play(byId("play").ariaPressed === "true");
  }, FRAME);
}

byId("project").onchange = ({ target }) => load(Object.assign(chosen, { project: target.value, origin: "latest" }));
byId("origin").onchange = ({ target }) => load((chosen.origin = target.value));
for (const tab of byId("layers").children) tab.onclick = () => chooseLayer(tab.dataset.layer);
byId("choice").onchange = () => Promise.all([paint(), chosen.layer === "exceedance" && pick(chosen.place)]);
byId("lead").oninput = byId("total").onchange = byId("rate").onchange = () => paint();
byId("play").onclick = () => play(byId("play").ariaPressed !== "true");
byId("place").onchange = ({ target }) => target.value && pick({ site: Number(target.value) });
document.onvisibilitychange = () => document.hidden || load();
setInterval(document.onvisibilitychange, LOOK_EVERY);
load();
