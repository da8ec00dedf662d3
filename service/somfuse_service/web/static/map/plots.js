import { adjust, path } from "../lib/address.js";
import { html } from "../lib/ui.js";
import { Choices } from "../parts/common.js";
import { Picture } from "../parts/picture.js";

const KINDS = {
  components: "Every column",
  clusters: "Groups",
  labels: "Labels",
  umatrix: "U-matrix",
  hits: "Hits",
  rows: "Rows",
  net: "Net",
  members: "Members",
  agreement: "Agreement",
  topographic_error: "Topographic error",
};

export function plotOf({ map, clustering, query }) {
  const kind = Object.hasOwn(KINDS, query.plot) ? query.plot : "components";
  return {
    kind,
    path: path`/maps/${map.name}@${map.version}/plots/${kind}`,
    query: { clustering: clustering.name, page: query.page },
  };
}

export function Plots(props) {
  const { map, units } = props;
  const plot = plotOf(props);
  const lacking = {
    labels: !units.labels,
    agreement: !units.agreement,
    members: map.members < 2,
    hits: !map.spec,
    net: !map.spec,
    rows: !map.spec,
    topographic_error: !map.spec,
  };
  const pages = Math.ceil({ components: map.features.length / 12, members: map.members / 20 }[plot.kind] ?? 1);
  return html`
    <section class="card stack">
      <${Choices}
        label="Plot"
        choices=${Object.entries(KINDS).filter(([kind]) => !lacking[kind])}
        value=${plot.kind}
        onChange=${(kind) => adjust({ plot: kind, page: null })}
      />
      <${Picture} plot=${plot} name="${map.name} ${plot.kind}" pages=${pages} />
    </section>
  `;
}
