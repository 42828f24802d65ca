package simulation_test

import (
	"reflect"
	"strings"

	"github.com/laufwerk/laufwerk/shared/callback"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// witness remembers what was promised and all that was ever stored, and checks each write as it happens.
type witness struct {
	*world
	entries    map[string]*queue.Entry
	unfinished map[string]*queue.Entry
	callbacks  map[string]*callback.Callback

	// receipts holds the acknowledged entries by idempotency key.
	receipts    map[string]string
	submissions []string
	// dismissed holds the failures that users have given up.
	dismissed []*queue.Failure
}

func (w *witness) acknowledge(key, entry string) {
	if first, again := w.receipts[key]; again && first != entry {
		w.violated("one idempotency key gave the entries %s and %s", first, entry)
	}
	w.receipts[key] = entry
}

func (w *witness) see(p *process, item platform.Item) {
	switch {
	case strings.HasPrefix(item.PK, "ENTRY#"):
		e := &queue.Entry{}
		w.decode(item, e)
		w.seeEntry(p, e)
	case strings.HasPrefix(item.PK, "FAILURE#") && w.traced:
		f := &queue.Failure{}
		w.decode(item, f)
		w.note("%s: %s lists %s as failed: %s", p.name, f.Job, f.Key, f.Data)
	case strings.HasPrefix(item.PK, "CALLBACK#") && strings.HasPrefix(item.SK, strings.TrimPrefix(item.PK, "CALLBACK#")):
		cb := &callback.Callback{}
		w.decode(item, cb)
		if old := w.callbacks[cb.ID]; old != nil && old.Status != callback.Pending && cb.Status == callback.Pending {
			w.violated("callback %s was %s and is pending again", cb.ID, old.Status)
		}
		w.callbacks[cb.ID] = cb
	}
}

func (w *witness) decode(item platform.Item, v store.Value) {
	if err := store.Decode(&item, v); err != nil {
		w.violated("%v", err)
	}
}

func (w *witness) seeEntry(p *process, e *queue.Entry) {
	old := w.entries[e.ID]
	if old == nil {
		old = &queue.Entry{}
	}
	switch mine := p.leases[e.ID]; {
	case old.Status.Ended() && old.Status != "" && !reflect.DeepEqual(lasting(old), lasting(e)):
		w.violated("entry %s had ended as %s, and %s changed it", e.ID, old.Status, p.name)
	case e.Lease.Number > old.Lease.Number:
		p.leases[e.ID] = e.Lease.Number
	case mine != 0 && mine != old.Lease.Number:
		w.violated("%s wrote entry %s under lease %d, after lease %d was granted", p.name, e.ID, mine, old.Lease.Number)
	}
	if e.Status != old.Status || e.Lease.Number != old.Lease.Number {
		w.note("%s: %s %s %s %s is %s, lease %d, %+v %s", p.name, e.Job, e.Type, e.Params.Key, e.ID, e.Status, e.Lease.Number, e.Counts, e.Error)
	}
	w.entries[e.ID], w.unfinished[e.ID] = e, e
	if e.Status.Ended() {
		delete(w.unfinished, e.ID)
	}
}

// lasting returns what stays of an ended entry's summary, even if a submission is erased from it.
func lasting(e *queue.Entry) queue.Summary {
	s := e.Summary
	s.Error = e.PlainError()
	return s
}

// checkExclusion runs after each transaction.
func (w *witness) checkExclusion() {
	running, scheduled := map[string]int{}, map[string]int{}
	for _, e := range w.unfinished {
		if e.Exclusive && e.Status == queue.Running {
			if running[e.Job]++; running[e.Job] == 2 {
				w.violated("two exclusive entries of %s are running", e.Job)
			}
		}
		if e.Type == queue.Scheduled {
			if scheduled[e.Job]++; scheduled[e.Job] == 2 {
				w.violated("%s has two scheduled entries", e.Job)
			}
		}
	}
}
