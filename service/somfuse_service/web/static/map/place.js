// Where a typed row, or the rows of another table, land on the map.
import { adjust } from "../lib/address.js";
import { groupName, percent, rounded } from "../lib/format.js";
import { html, submitting } from "../lib/ui.js";
import { Facts, Loaded, Notes, Select, Suggestions, useFirst } from "../parts/common.js";
import { Upload } from "../parts/upload.js";
import { TYPED } from "./calls.js";
import { groupColour } from "./colours.js";
import { Traits } from "./groups.js";
import { Swatch } from "./layers.js";

const RATES = [0.001, 0.01, 0.05, 0.1].map((rate) => [rate, percent(rate)]);

/** The results of a projection's one row, if it found a unit. */
export function firstOf(projection) {
  const row =
    projection && Object.fromEntries(Object.entries(projection.results).map(([name, [value]]) => [name, value]));
  return row?.unit == null ? null : row;
}

export function Place({ units, clustering, query, calls, row, summary }) {
  const landing = (found) => html`
    <${Landing} clustering=${clustering} projection=${found} />
  `;
  const spread = (found) => html`
    <${Spread} units=${units} clustering=${clustering} summary=${found} />
  `;
  const show = (dataset) => adjust({ table: dataset?.id, unit: null });
  return html`
    <div class="stack">
      <section class="card stack">
        <h2>Type a row</h2>
        <${RowForm} units=${units} query=${query} />
        <div class="stack" aria-live="polite">
          ${
            calls.row
              ? html`
                  <${Loaded} of=${row}>${landing}<//>
                `
              : html`
                  <small>Fill in at least one value.</small>
                `
          }
        </div>
      </section>
      <section class="card stack">
        <div class="row spread">
          <h2>Or a whole table</h2>
          ${
            calls.summary &&
            html`
              <button class="link" onClick=${() => show(null)}>Take it off the map</button>
            `
          }
        </div>
        ${
          calls.summary
            ? html`
                <${Loaded} of=${summary}>${spread}<//>
              `
            : html`
                <${Upload} invitation="Drop a table with the same columns" onUploaded=${show} />
              `
        }
        <label class="row spread caption">
          Share of normal rows that may be called anomalies
          <${Select} choices=${RATES} value=${query.rate ?? 0.01} onChange=${(rate) => adjust({ rate })} />
        </label>
      </section>
    </div>
  `;
}

function RowForm({ units, query }) {
  const [features, more] = useFirst(units.features, 12, "columns");
  const field = (name, place) => {
    const levels = Object.hasOwn(units.shares, name) && Object.keys(units.shares[name]);
    return html`
      <label class="field" key=${name}>
        <span>${name}</span>
        <input
          name=${TYPED + name}
          defaultValue=${query[TYPED + name]}
          list=${levels ? `levels-${place}` : null}
          autocomplete="off"
        />
        ${
          levels &&
          html`
            <${Suggestions} id="levels-${place}" values=${levels} />
          `
        }
      </label>
    `;
  };
  const place = (form) => adjust(Object.fromEntries([...form].map(([name, text]) => [name, text.trim() || null])));
  return html`
    <form class="stack" onSubmit=${submitting(place)}>
      <div class="fields compact">${features.map(field)}</div>
      ${more}
      <div class="row">
        <button class="primary">Place the row</button>
        <small>Leave blank what you do not know.</small>
      </div>
    </form>
  `;
}

function Landing({ clustering, projection }) {
  const row = firstOf(projection);
  const notes = html`
    <${Notes} notes=${projection.notes} />
  `;
  const cluster = clustering.clusters[row?.cluster];
  if (!cluster) return notes;
  const finding = row.is_anomaly
    ? `An anomaly: it is unlike the training rows, above all in ${row.cause}.`
    : "It looks like the training rows.";
  const facts = [
    ...("label" in row ? [["Likeliest label", `${row.label} (${percent(row.label_probability)})`]] : []),
    ["Member agreement", percent(row.confidence)],
    ["Normal rows that lie as far out", percent(row.p_value)],
  ];
  return html`
    <div class="landing ${row.is_anomaly ? "alarm" : ""}">
      <strong>
        <${Swatch} colour=${groupColour(cluster.id)} />
        ${groupName(cluster)}, on unit ${row.unit}
      </strong>
      ${
        row.is_anomaly !== null &&
        html`
          <p>${finding}</p>
        `
      }
      <${Facts} facts=${facts} />
    </div>
    ${notes}
  `;
}

function Spread({ units, clustering, summary: { overall, notes } }) {
  const anomalies = overall.anomalies?.reduce((sum, count) => sum + count);
  const shifts = overall.shifts.slice(0, 3).filter((shift) => Math.abs(shift.difference) >= 0.2);
  const share = (cluster) => html`
    <dt>
      <${Swatch} colour=${groupColour(cluster.id)} />
      ${groupName(cluster)}
    </dt>
    <dd>
      ${percent(overall.shares[cluster.id])}
      <small>was ${percent(cluster.share)}</small>
    </dd>
  `;
  return html`
    <dl>
      <dt>● Rows</dt>
      <dd>${rounded(overall.rows)}</dd>
      <dt>
        <span class="alarm">▲</span>
        Anomalies
      </dt>
      <dd>
        ${rounded(anomalies)}
        <small>(${percent(overall.anomaly_rate)})</small>
      </dd>
      <dt>Drift from the training rows</dt>
      <dd>${percent(overall.drift)}</dd>
    </dl>
    <dl>${clustering.clusters.map(share)}</dl>
    ${
      shifts.length > 0 &&
      html`
        <div>
          <h3>What has moved most</h3>
          <${Traits} units=${units} traits=${shifts} />
        </div>
      `
    }
    <${Notes} notes=${notes} />
  `;
}
