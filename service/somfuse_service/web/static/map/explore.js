// The map, with its groups or the new rows beside it, and the chosen unit's rows below.
import { adjust } from "../lib/address.js";
import { useCall } from "../lib/loading.js";
import { html, useMemo } from "../lib/ui.js";
import { Choices, Select } from "../parts/common.js";
import { Board } from "./board.js";
import { selectedUnit } from "./calls.js";
import { Groups } from "./groups.js";
import { LAYERS } from "./layers.js";
import { Place, firstOf } from "./place.js";
import { Verdict } from "./quality.js";
import { UnitRows, UnitValues } from "./unit.js";

export function Explore(props) {
  const { units, metrics, clustering, query, tab, calls } = props;
  const offered = Object.entries(LAYERS).filter(([, layer]) => !layer.offered || layer.offered(units));
  const [view, { about, make }] = offered.find(([name]) => name === query.view) ?? offered[0];
  const column = units.features.includes(query.column) ? query.column : units.features[0];
  const layer = useMemo(() => make({ units, clustering, column }), [units, clustering, view, column]);
  const [row, summary] = [useCall(calls.row), useCall(calls.summary)];
  const [landed, placed] = [firstOf(row.data), summary.data?.overall];
  const unit = selectedUnit(units, query);

  return html`
    <div class="split">
      <div class="stack">
        <section class="card stack">
          <div class="row">
            <${Choices}
              label="Colour the map by"
              choices=${offered.map(([name, { title }]) => [name, title])}
              value=${view}
              onChange=${(name) => adjust({ view: name })}
            />
            ${
              view === "column" &&
              html`
                <${Select}
                  aria-label="Column"
                  choices=${units.features.map((name) => [name, name])}
                  value=${column}
                  onChange=${(name) => adjust({ column: name })}
                />
              `
            }
          </div>
          <${Board}
            ...${{ units, layer, clustering, placed }}
            pin=${landed && { position: [landed.fine_x, landed.fine_y], anomaly: landed.is_anomaly }}
            selected=${unit}
            onSelect=${(chosen) => adjust({ unit: chosen })}
            describe=${(pointed) => html`
              <${UnitValues} ...${{ units, clustering, layer, placed }} unit=${pointed} />
            `}
          />
          ${layer.legend}
          <p class="caption">
            ${about}${view === "column" && units.lattice && " White lines part the groups."}
            ${units.lattice?.wrap && " The map wraps round: opposite edges join."}${" Click a unit for its rows."}
          </p>
        </section>
        ${
          unit !== null &&
          html`
            <${UnitRows} key=${[unit, query.table, query.rate].join()} ...${props} unit=${unit} />
          `
        }
        ${
          metrics &&
          tab === "explore" &&
          html`
            <${Verdict} metrics=${metrics} />
          `
        }
      </div>
      ${
        tab === "place"
          ? html`
              <${Place} ...${{ ...props, row, summary }} />
            `
          : html`
              <${Groups} ...${props} coloured=${view === "clusters"} />
            `
      }
    </div>
  `;
}
