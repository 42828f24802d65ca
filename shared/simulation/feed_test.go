package simulation_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// feed is a story about lists that repeat themselves. One is a log with every version of each order, stamped to the minute.
// Another has all lamps each time, and a lamp is often as it once was, or gone for a while. The third signs its tickets anew for each reading.
type feed struct {
	*books
	log     []record
	lamps   []record
	tickets []record
}

// The first lamps are never deleted, so that no run finds them all gone.
const feedKeys, lastingLamps = 6, 2

func newFeed(w *world) story {
	f := &feed{books: newBooks(w)}
	for i := range feedKeys {
		f.lamps = append(f.lamps, record{ID: strconv.Itoa(i), Text: "off"})
		f.tickets = append(f.tickets, record{ID: strconv.Itoa(i), Version: 1, Updated: w.began.UTC()})
	}
	return f
}

func (f *feed) document() string {
	return connections + `
  - id: orders
    schedule: {every: EVERY}
    source: {key: .id, changedAt: .updated, http: {connection: source, list: "GET /log{?since}", paging: {offset: from}}}
    target: {http: {connection: target, write: "PUT /orders/{key}", concurrency: CONCURRENCY}}
    successors: [receipts]
  - id: lamps
    schedule: {every: EVERY}
    source: {key: .id, http: {connection: source, list: "GET /lamps"}}
    ` + f.ifKnown("deletions: {missing: true, atMost: 100}") + `
    target: {http: {connection: target, write: "PUT /lamps/{key}"` + f.ifKnown(`, remove: "DELETE /lamps/{key}"`) + `}}
  - id: tickets
    schedule: {every: SELDOM}
    source: {key: .id, changedAt: .updated, http: {connection: source, list: "GET /tickets{?since}"}}
    target: {http: {connection: target, write: "PUT /tickets/{key}"}}
` + sink("receipts", "")
}

func (*feed) retried() []string { return []string{"orders", "receipts", "lamps", "tickets"} }

func (f *feed) act(luck *rand.Rand, _ int) {
	key := luck.IntN(feedKeys)
	switch x := luck.IntN(110); {
	case x < 30:
		f.locked(func() {
			f.log = append(f.log, record{ID: strconv.Itoa(key), Version: len(f.log) + 1, Updated: time.Now().Truncate(time.Minute).UTC()})
			f.note("order %d is in version %d", key, len(f.log))
		})
	case x < 60:
		f.locked(func() {
			f.lamps[key].Text = []string{"on", "off"}[luck.IntN(2)]
			f.lamps[key].Deleted = key >= lastingLamps && luck.IntN(3) == 0 && !f.upgrades()
			f.note("lamp %d is %s", key, f.lamps[key].state())
		})
	case x < 66:
		f.sour(luck, "/"+f.retried()[luck.IntN(4)]+"/"+strconv.Itoa(key))
	case x < 69:
		f.cancelAny(luck)
	case x < 73:
		f.outage(luck)
	case x < 80:
		f.locked(func() {
			f.tickets[key].Version++
			f.tickets[key].Updated = time.Now().UTC()
			f.note("ticket %d is in version %d", key, f.tickets[key].Version)
		})
	case x < 90:
		f.seeTo(luck, []string{"orders", "receipts", "tickets"}[luck.IntN(3)])
	}
}

func (f *feed) serve(x *exchange) {
	switch {
	case x.system == "target":
		f.write(x)
	case x.URL.Path == "/lamps":
		x.reply(http.StatusOK, slices.DeleteFunc(slices.Clone(f.lamps), func(r record) bool { return r.Deleted }))
	case x.URL.Path == "/tickets":
		signed := slices.Clone(f.tickets)
		for i := range signed {
			signed[i].Counter = x.luck.IntN(1 << 30)
		}
		x.reply(http.StatusOK, signed)
	default:
		since, _ := time.Parse(time.RFC3339, x.FormValue("since"))
		from, _ := strconv.Atoi(x.FormValue("from"))
		log := slices.DeleteFunc(append([]record{}, f.log...), func(r record) bool { return r.Updated.Before(since) })
		// A page ends with a minute. Versions with one stamp have no order but that on their page.
		to := min(from+12, len(log))
		for to > 0 && to < len(log) && log[to].Updated.Equal(log[to-1].Updated) {
			to++
		}
		x.reply(http.StatusOK, log[min(from, to):to])
	}
}

func (f *feed) check(at moment) {
	newest := map[string]record{}
	for _, r := range f.log {
		newest[r.ID] = r
	}
	for id, r := range newest {
		// A write whose answer was lost is handed on only when a later try has been answered.
		if f.judge(at, "/orders/"+id, id, r) && f.failure("orders", id) == nil && !f.gaveUp("orders", id, r) {
			f.judge(at, "/receipts/"+id, id, r)
		}
	}
	for i, r := range f.lamps {
		f.judge(at, "/lamps/"+r.ID, r.ID, r)
		f.judge(at, "/tickets/"+r.ID, r.ID, f.tickets[i])
	}
}
