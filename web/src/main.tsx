// The console. One bundle serves the catalog server and the status pages of ingest and sync; the
// page's body says which it is. The part of the address after "#" says what to show.

import "uplot/dist/uPlot.min.css";
import "./style.css";
import { render } from "preact";
import { CatalogApp } from "./catalog/app";
import { IngestStatus, SyncStatus } from "./status";

const apps = { catalog: CatalogApp, ingest: IngestStatus, sync: SyncStatus };
const App = apps[document.body.dataset.app as keyof typeof apps];
render(<App />, document.body);
