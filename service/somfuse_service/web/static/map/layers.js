// The ways to colour a map. Each gives a colour for every unit, a legend, and a unit's value in words.
import { percent, rounded, roundedWithin } from "../lib/format.js";
import { html } from "../lib/ui.js";
import { BLANK, MOST_COLOURS, OTHER, SCHEMES, groupColour, mixed, shade } from "./colours.js";

// An imported codebook has none.
const hasRows = (units) => units.hits.some(Boolean);

export const LAYERS = {
  clusters: {
    title: "Groups",
    about: "Each spot is a unit: a set of similar rows. Alike units lie close together, and pale ones hold no rows.",
    make({ units, clustering }) {
      const paleness = hasRows(units) ? (unit) => (units.hits[unit] ? 0.08 : 0.76) : () => 0;
      const colours = clustering.units.map((group, unit) => mixed(groupColour(group), "#ffffff", paleness(unit)));
      return { colours, tagged: true };
    },
  },
  column: {
    title: "A column",
    about: "The typical value in each unit, in the table's own units.",
    make({ units, column }) {
      const values = columnOf(units, column);
      return {
        name: column,
        ...(Object.hasOwn(units.shares, column) ? levels(values) : scale(values, SCHEMES.values, bulkOf(values))),
      };
    },
  },
  labels: {
    title: "Labels",
    about: "The likeliest label in each unit. Labels had no part in shaping the map.",
    offered: (units) => units.labels,
    make: ({ units }) => ({
      name: "Label",
      ...levels(hasRows(units) ? wherever(units.hits, units.labels) : units.labels),
    }),
  },
  hits: {
    title: "Row counts",
    about: "Hits: how many training rows each unit holds. Grey units hold none.",
    offered: hasRows,
    make: ({ units }) => scale(wherever(units.hits, units.hits), SCHEMES.counts, { low: 0 }),
  },
  umatrix: {
    title: "Distances",
    about: "The U-matrix: how far each unit is from its neighbours. It is dark where the map is stretched.",
    make({ units: { umatrix } }) {
      const [high] = quantiles(umatrix, 0.98);
      return { name: "Distance to neighbours", ...scale(umatrix, SCHEMES.distances, { high }) };
    },
  },
  agreement: {
    title: "Agreement",
    about: "This map is fused from many. Where it is yellow, those members agree on where the rows belong.",
    offered: (units) => units.agreement,
    make: ({ units }) => ({ name: "Member agreement", ...scale(units.agreement, SCHEMES.values, SHARES) }),
  },
  topographic_error: {
    title: "Folds",
    about: "Topographic error: the share of a unit's rows whose next best unit is not beside it. Dark means folded.",
    offered: hasRows,
    make: ({ units }) => ({
      name: "Topographic error",
      ...scale(wherever(units.hits, units.topographic_error), SCHEMES.errors, SHARES),
    }),
  },
};

function columnOf(units, name) {
  const place = units.features.indexOf(name);
  return units.weights.map((weights) => weights[place]);
}

/** How to write the values of a feature. */
export function formatOf(units, name) {
  const values = columnOf(units, name);
  return roundedWithin(Math.min(...values), Math.max(...values));
}

const SHARES = { low: 0, high: 1, format: percent };
const wherever = (hits, values) => values.map((value, unit) => (hits[unit] ? value : null));

function quantiles(values, ...shares) {
  const sorted = Float64Array.from(values).sort();
  return shares.map((share) => sorted[Math.ceil(share * (sorted.length - 1))]);
}

/** The range of the values, short of a far tail that would leave all the other units in one colour. */
function bulkOf(values) {
  const [least, lower, upper, most] = quantiles(values, 0, 0.05, 0.95, 1);
  const reach = upper - lower || Infinity;
  return { low: Math.max(least, lower - reach), high: Math.min(most, upper + reach) };
}

function scale(values, scheme, options = {}) {
  const known = values.filter((value) => value !== null);
  const { low = Math.min(...known), high = Math.max(...known, low), format = roundedWithin(low, high) } = options;
  const legend = html`
    <div class="scale">
      <div style=${{ background: `linear-gradient(to right, ${scheme})` }} />
      <p>
        <span>${known.some((value) => value < low) && "≤ "}${format(low)}</span>
        <span>${format((low + high) / 2)}</span>
        <span>${known.some((value) => value > high) && "≥ "}${format(high)}</span>
      </p>
    </div>
  `;
  return {
    colours: values.map((value) => (value === null ? BLANK : shade(scheme, (value - low) / (high - low || 1)))),
    legend,
    reading: (unit) => format(values[unit]),
  };
}

function levels(values) {
  const tally = Map.groupBy(
    values.filter((value) => value !== null),
    (value) => value,
  );
  const commonest = [...tally.keys()].sort((first, second) => tally.get(second).length - tally.get(first).length);
  const colours = new Map(
    commonest
      .slice(0, MOST_COLOURS)
      .sort()
      .map((level, place) => [level, groupColour(place)]),
  );
  const entries =
    commonest.length > colours.size ? [...colours, [`${commonest.length - colours.size} more`, OTHER]] : [...colours];
  return {
    colours: values.map((value) => (value === null ? BLANK : (colours.get(value) ?? OTHER))),
    legend: html`
      <ul class="swatches">
        ${entries.map(
          ([level, colour]) => html`
            <li>
              <${Swatch} colour=${colour} />
              ${String(level)}
            </li>
          `,
        )}
      </ul>
    `,
    reading: (unit) => rounded(values[unit]),
  };
}

export const Swatch = ({ colour }) => html`
  <span class="swatch" style=${{ background: colour }} />
`;
