package simulation_test

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

func (w *office) check(at moment) {
	if at == afterStorm {
		return
	}
	w.checkRecords()
	w.checkParcels(at == afterDays)
	if at == afterCalm {
		w.checkEntries()
		w.checkErasure(maps.Clone(w.blobs))
	}
	if w.reports == 0 {
		w.violated("no report has been sent")
	}
}

// arrived checks that a job has delivered a record or lists it as a failure, and reports which it should be.
func (w *office) arrived(job string, r record) bool {
	got, exists := w.target["/"+job+"/"+r.ID]
	switch listed := w.failure(job, r.ID) != nil; {
	case r.Bad && !listed:
		w.violated("%s %s is refused by the target, and is no open failure", job, r.ID)
	case !r.Bad && (!exists || got.Version != r.Version):
		w.violated("%s %s is in version %d, and the target has %+v (open failure: %t)", job, r.ID, r.Version, got, listed)
	}
	return !r.Bad
}

// checkRecords: the target equals the source and has every acknowledged record, but for the listed failures.
func (w *office) checkRecords() {
	for _, r := range w.source {
		if w.arrived("contacts", r) {
			w.arrived("copies", r)
			w.arrived("notes", r)
			w.arrived("second", r)
		}
		w.arrived("mirror", r)
	}
	for _, r := range w.posted["orders"] {
		if w.arrived("orders", r) {
			w.arrived("invoices", r)
		}
	}
	for _, r := range w.posted["intake"] {
		if w.arrived("first", r) {
			w.arrived("second", r)
		}
	}
}

// checkParcels: the newest version of each is through all steps and the successor, or is refused for good and listed.
// Until the flow's last retry, that may hold back others: behind such a one, or behind a failure that a newer version has closed.
func (w *office) checkParcels(final bool) {
	failing := slices.ContainsFunc(parcelsWay, func(job string) bool { return len(w.table.under("FAILURE#"+job)) > 0 })
	for _, e := range w.witness.unfinished {
		if e.Job == "parcels" && !failing && !final {
			return
		}
	}
	newest := map[string]record{}
	for _, r := range w.posted["parcels"] {
		if newest[r.ID] = r; time.Now().Before(r.Until) && !final {
			return
		}
	}
	for _, r := range newest {
		for _, job := range parcelsWay {
			if r.Bad = job == r.RefusedFrom && time.Now().Before(r.Until); !w.arrived(job, r) {
				break
			}
		}
	}
}

// checkReport: a file that is sent has each record of the stock once.
func (w *office) checkReport(file []byte) {
	var rows []record
	err, keys := json.Unmarshal(file, &rows), map[string]bool{}
	for _, row := range rows {
		keys[row.ID] = true
	}
	if w.reports++; len(rows) != 2*stockPage || len(keys) != len(rows) {
		w.violated("a report has %d rows for %d records of %d (%v)", len(rows), len(keys), 2*stockPage, err)
	}
}
