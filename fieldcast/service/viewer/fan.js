// One place: its recent observations and forecast as a fan chart, and the same figures as a table.

import { forecastChance } from "./panels.js";
import { amount, byId, element, fill, level, mount, number, tabulate } from "./text.js";

const INK = "#17242f", BLUE = "#0072b2", ORANGE = "#b34700", BANDS = ["#cce3f0", "#8fc1dd"];
const EDGE = 0.4; // of a step: the fan reaches this far beyond its ends, so that a single lead has a width too

/** `threshold` is the position of a stored one, or "epidemic". Without one, the table takes the one most in doubt. */
export function showFan(fan, forecast, threshold) {
  byId("place-name").textContent = fan.name;
  byId("place-unit").textContent = `${forecast.units || forecast.variable} ${forecast.per_step}`;
  const [plot, key] = chart(fan, forecast);
  fill(byId("chart-key"), key.map(([name, style]) => element("li", {}, element("i", { style: `border-top: ${style}` }), name)));
  table(fan, forecast, threshold);
  return mount("chart", plot);
}

function chart(fan, { leads, adds_up }) {
  const steps = leads.map(({ lead }) => lead), first = fan.observed[0]?.lead ?? 0;
  const x = [steps[0] - EDGE, ...steps, steps.at(-1) + EDGE];
  const gaps = (values) => values.map((value) => value ?? NaN);
  const along = (values) => gaps([values[0], ...values, values.at(-1)]);
  const plot = Bokeh.Plotting.figure({
    x_range: [first - 1, steps.at(-1) + EDGE], y_range: [0, 1], tools: [], toolbar_location: null, sizing_mode: "stretch_both",
    outline_line_color: null, min_border_right: 20,
  });
  const key = [];
  plot.add_layout(new Bokeh.BoxAnnotation({ left: x[0], fill_color: "#f3f5f7", fill_alpha: 1, line_color: null, level: "image" }));
  const seen = gaps(fan.observed.map(({ value }) => value)), seenAt = fan.observed.map(({ lead }) => lead);
  if (seen.some(Number.isFinite)) key.push(["Observed", `2px solid ${INK}`]);
  if (fan.mean.some(Number.isFinite)) {
    key.push(["Expected", `3px solid ${BLUE}`]);
    fan.bands.forEach((band, index) => {
      plot.varea({ x, y1: along(band.low), y2: along(band.high), fill_color: BANDS[index] });
      key.push([`${level(band.share)} interval`, `10px solid ${BANDS[index]}`]);
    });
    plot.line({ x, y: along(fan.mean), line_color: BLUE, line_width: 2.5 });
  }
  if (fan.epidemic?.some(Number.isFinite)) {
    plot.line({ x, y: along(fan.epidemic), line_color: ORANGE, line_width: 2, line_dash: [5, 3] });
    key.push(["Epidemic threshold", `2px dashed ${ORANGE}`]);
  }
  plot.line({ x: seenAt, y: seen, line_color: INK, line_width: 1.5 });
  plot.scatter({ x: seenAt, y: seen, size: 4, color: INK });
  style(plot, [...fan.observed, ...leads]);
  const values = [seen, fan.mean, fan.epidemic, fan.bands.map((band) => [band.low, band.high]), adds_up ? 0 : null].flat(3).filter(Number.isFinite);
  const low = values.length ? Math.min(...values) : 0, span = Math.max(low, ...values) - low || 1;
  plot.y_range.setv({ start: low - 0.03 * span, end: low + 1.06 * span });
  return [plot, key];
}

function style(plot, periods) {
  const ticks = new Map(periods.map(({ lead, tick }) => [lead, tick]));
  const every = Math.ceil(ticks.size / Math.max(2, Math.floor(byId("chart").clientWidth / 85)));
  const [below] = plot.xaxes, [left] = plot.yaxes;
  below.ticker = new Bokeh.FixedTicker({ ticks: [...ticks.keys()].filter((lead) => (lead - 1) % every === 0) });
  below.major_label_overrides = ticks;
  left.formatter = new Bokeh.NumeralTickFormatter({ format: "0,0.[0000]" });
  for (const axis of plot.axes) {
    axis.setv({
      axis_line_color: "#b9c4cc", major_tick_line_color: "#b9c4cc", minor_tick_line_color: null, major_tick_in: 0,
      major_label_text_color: "#55646f", major_label_text_font: "system-ui",
    });
  }
  plot.xgrids[0].visible = false;
}

function table(fan, forecast, threshold) {
  const [band] = fan.bands, spell = forecast.adds_up ? amount : number;
  const columns = { Period: (time) => forecast.leads[time].text.replace(/^.*, (?=\d)/, ""), Expected: (time) => spell(fan.mean[time]) };
  if (band) columns[`${level(band.share)} interval`] = (time) => fan.mean[time] === null ? "–" : `${spell(band.low[time])} to ${spell(band.high[time])}`;
  if (threshold === "epidemic" && fan.epidemic) {
    columns.Threshold = (time) => spell(fan.epidemic[time]);
    columns["Chance above it"] = (time) => forecastChance(fan.outbreak[time]);
  } else if (fan.exceedance) {
    const settled = fan.exceedance.at(-1).map((chance) => Math.abs(chance - 0.5));
    const index = Number.isInteger(threshold) ? threshold : settled.indexOf(Math.min(...settled));
    columns[`Chance above ${number(forecast.thresholds[index])}`] = (time) => forecastChance(fan.exceedance[time][index]);
  }
  tabulate(byId("numbers"), Object.keys(columns), forecast.leads.map((_, time) => Object.values(columns).map((cell) => cell(time))));
}
