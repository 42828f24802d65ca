package simulation_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
)

// webhooks is a story about records that exist nowhere else. Two tenants send versions of the same few keys to a sync
// and to a flow. Their runs overtake each other and are cancelled, and their jobs are removed for a while.
type webhooks struct {
	*books
	// newest has the newest version that has been acknowledged.
	newest   map[hook]record
	versions int
	// turns has a token for each of the flow's hooks. Its records have no stamp, so they are sent one after the other.
	turns   map[hook]chan struct{}
	removed bool
}

// hook is one record of one tenant, as it is sent to a job.
type hook struct{ job, tenant, key string }

func (h hook) path(job string) string { return "/" + job + "/" + h.tenant + "/" + h.key }

func (h hook) failureKey() string { return h.key + "?MSG_CALL_TENANT=" + h.tenant }

// ways has the jobs that write a record which is sent to a job, in their order.
var ways = map[string][]string{"payments": {"payments", "statements"}, "shipments": {"label", "load", "notify", "archive"}}

func newWebhooks(w *world) story {
	return &webhooks{books: newBooks(w), newest: map[hook]record{}, turns: map[hook]chan struct{}{}}
}

func (s *webhooks) document() string {
	const tenant = "variables: {MSG_CALL_TENANT: none}"
	writer := func(job, source, more string) string {
		path := "/" + job + "/{MSG_CALL_TENANT}/{key}"
		return fmt.Sprintf(`  - {id: %s, %s, source: {key: .id, %sinput: {}}, target: {http: {connection: target, write: "PUT %s"%s}}, %s}`+"\n",
			job, tenant, source, path, s.ifKnown(`, remove: "DELETE `+path+`"`), more)
	}
	text := connections + writer("statements", "", "") + writer("receipts", "", s.ifKnown("trigger: {fromJobs: true}"))
	for _, job := range ways["shipments"] {
		text += writer(job, "", "")
	}
	if s.removed {
		return text
	}
	return text + writer("payments", "changedAt: .updated, ", "trigger: {path: payments, public: true}, successors: [statements], "+
		s.ifKnown("chain: [{job: receipts, passData: true}], deletions: {when: .deleted}")) + `
  - id: shipments
    kind: flow
    ` + tenant + `
    onError: ` + []string{"retry", "retry", "next"}[s.seed%3] + `
    source: {key: .id, input: {}}
    steps: [{job: label}, {job: load, from: label, onError: continue}, {job: notify}]
    successors: [archive]
    trigger: {path: shipments, public: true}
`
}

func (*webhooks) retried() []string {
	return slices.Concat(ways["payments"], []string{"receipts", "shipments"}, ways["shipments"])
}

func (s *webhooks) act(luck *rand.Rand, n int) {
	h := hook{[]string{"payments", "shipments"}[luck.IntN(2)], []string{"north", "south"}[luck.IntN(2)], strconv.Itoa(luck.IntN(3))}
	way := ways[h.job]
	switch x := luck.IntN(110); {
	case x < 36:
		s.send(luck, n, h)
	case x < 42:
		s.sour(luck, h.path(way[luck.IntN(len(way))]))
	case x < 52:
		s.cancelAny(luck)
	case x < 55:
		s.pause(luck, "statements", "label", "load", "notify")
	case x < 57:
		for _, removed := range []bool{true, false} {
			s.locked(func() { s.removed = removed })
			s.apply("3m", 2)
			s.sleep(between(luck, 0, 3*time.Minute))
		}
	case x < 63:
		s.mend(luck, s.retried()[luck.IntN(len(s.retried()))], "shipments")
	case x < 66:
		s.outage(luck)
	case x < 76:
		s.seeTo(luck, s.retried()[luck.IntN(len(s.retried()))])
	}
}

// send sends a new version, perhaps with one of another key, and after an earlier one with the same stamp.
// A payment is held up on its way, so that newer ones overtake it.
func (s *webhooks) send(luck *rand.Rand, n int, h hook) {
	if h.job == "shipments" {
		var turn chan struct{}
		s.locked(func() {
			if s.turns[h] == nil {
				s.turns[h] = make(chan struct{}, 1)
			}
			turn = s.turns[h]
		})
		turn <- struct{}{}
		defer func() { s.sleep(10 * time.Second); <-turn }() // until all clocks have passed it
	}
	r := record{ID: h.key, Updated: time.Now().UTC()}
	s.locked(func() { s.versions += 2; r.Version = s.versions })
	r.Deleted = h.job == "payments" && luck.IntN(6) == 0 && !s.upgrades()
	sent := []record{r, {ID: h.key + "b", Version: r.Version, Updated: r.Updated}}[:1+luck.IntN(2)]
	if luck.IntN(4) == 0 {
		sent = append([]record{{ID: r.ID, Version: r.Version - 1, Updated: r.Updated}}, sent...)
	}
	if h.job == "payments" {
		s.sleep(between(luck, 0, []time.Duration{time.Second, 3 * time.Minute}[luck.IntN(2)]))
	}
	private := record{ID: "private" + strconv.Itoa(n), Version: r.Version, Updated: r.Updated, Text: confidential}
	erases := luck.IntN(16) == 0 && !s.upgrades()
	if luck.IntN(12) == 0 { // so many that the ledger stores their rows as a segment
		for i := range 18 {
			sent = append(slices.Clip(sent), record{ID: "more" + h.key + "-" + strconv.Itoa(i), Version: r.Version, Updated: r.Updated})
		}
	}
	body := sent
	if erases {
		body = append([]record{private}, sent...)
		s.sour(luck, hook{h.job, h.tenant, private.ID}.path(ways[h.job][luck.IntN(len(ways[h.job]))]))
		defer s.after(between(luck, 10*time.Second, 5*time.Minute), func() { s.erase(hook{h.job, h.tenant, private.ID}) })
	}
	s.trigger(h.job+"?tenant="+h.tenant, n, body, func() {
		for _, r := range sent {
			if h.key = r.ID; s.newest[h].Version < r.Version {
				s.newest[h] = r
			}
		}
	})
}

func (s *webhooks) erase(h hook) {
	s.locked(func() { s.forgotten[h.path(h.job)] = true })
	s.insist(func(ctx context.Context, p *process) error {
		return ops.For(p.App, admin).Records.Erase(ctx, h.job, h.failureKey())
	})
	s.locked(func() { s.note("%s is erased from %s", h.failureKey(), h.job) })
}

func (s *webhooks) serve(x *exchange) { s.write(x) }

func (s *webhooks) check(at moment) {
	if at == afterCalm {
		// The input of a request that was never acknowledged is left to the daily maintenance.
		blobs := maps.Clone(s.blobs)
		maps.DeleteFunc(blobs, func(name string, _ []byte) bool {
			entry, file, _ := strings.Cut(strings.TrimPrefix(name, pages.RunFolder), "/")
			return strings.HasPrefix(file, string(pages.Input)) && s.witness.entries[entry] == nil
		})
		s.checkErasure(blobs)
	}
	for h, r := range s.newest {
		// A write whose answer was lost is handed on only when a later try has been answered.
		handedOn := func(job string) bool {
			return s.judge(at, h.path(job), h.failureKey(), r) && s.failure(job, h.failureKey()) == nil && !s.gaveUp(job, h.failureKey(), r) &&
				!r.Deleted
		}
		for _, job := range ways[h.job] {
			if h.job == "shipments" && !s.has(h.path(job), r) && s.heldBack(at, h, r) || !handedOn(job) {
				break
			}
			// A chain waits for the last retry of the run.
			if job == "payments" && at == afterDays {
				handedOn("receipts")
			}
		}
	}
}

// heldBack reports whether the flow accounts for a record: it still works on some, or has listed this one.
// In the end only a trouble that lasts for good may hold records back.
func (s *webhooks) heldBack(at moment, h hook, r record) bool {
	for _, e := range s.witness.unfinished {
		if e.Job == "shipments" && e.Type == queue.Retry && at != afterDays {
			return true
		}
	}
	troubled := false
	for path := range s.troubles {
		troubled = troubled || s.troubled(path) && slices.Contains(ways["shipments"], strings.Split(path, "/")[1])
	}
	return s.gaveUp("shipments", h.failureKey(), r) || s.lists("shipments", h.failureKey(), r) && (at == afterStorm || troubled)
}
