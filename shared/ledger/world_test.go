package ledger_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/platform/platformtest"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// world is a platform whose calls are metered and can be intercepted, and the leases of its runs.
type world struct {
	t     testing.TB
	clock *platformtest.Clock
	store *store.Store

	mu        sync.Mutex
	standings map[ledger.Holder]ledger.Standing
	bill      bill
}

// bill is what calls would cost on AWS.
type bill struct {
	calls     map[string]int
	dollars   float64
	blobBytes int64
}

// Dollars for a million of each.
const (
	writeUnit = 0.625
	readUnit  = 0.125
	blobPut   = 5.0
	blobGet   = 0.4
)

func newWorld(t testing.TB) *world {
	clock := platformtest.NewClock(start)
	return worldOn(t, platformtest.Embedded(t, clock), clock)
}

func worldOn(t testing.TB, p platform.Platform, clock *platformtest.Clock) *world {
	w := &world{t: t, clock: clock, standings: map[ledger.Holder]ledger.Standing{}}
	p.Table, p.Blobs = meteredTable{p.Table, w}, meteredBlobs{p.Blobs, w}
	w.store = store.New(p)
	w.takeBill()
	return w
}

// process returns the ledgers as a process that has just started sees them.
func (w *world) process() *ledger.Ledgers {
	return ledger.New(w.store, func(ctx context.Context, holders []ledger.Holder) (standings []ledger.Standing, err error) {
		err = w.call(ctx, "leases", func() error {
			w.mu.Lock()
			defer w.mu.Unlock()
			for _, h := range holders {
				standings = append(standings, w.standings[h])
			}
			return nil
		})
		return standings, err
	})
}

// open returns the ledger in a process of its own.
func (w *world) open() *ledger.Ledger {
	l := w.process().Open("contacts", "https://crm.example")
	w.t.Cleanup(func() { check(w.t, l.Close()) })
	return l
}

// holder starts a run.
func (w *world) holder() ledger.Holder {
	h := ledger.Holder{Entry: store.NewID(start), Lease: 1}
	w.set(h, ledger.Held)
	return h
}

func (w *world) set(h ledger.Holder, s ledger.Standing) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.standings[h] = s
}

func (w *world) takeBill() bill {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.bill
	w.bill = bill{calls: map[string]int{}}
	return b
}

func (w *world) charge(price float64, units int, blobBytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bill.dollars += price * float64(units) / 1e6
	w.bill.blobBytes += blobBytes
}

// interceptor stands between a context's calls and the platform.
type interceptor func(kind string, do func() error) error

type interceptorKey struct{}

func intercept(ctx context.Context, i interceptor) context.Context {
	return context.WithValue(ctx, interceptorKey{}, i)
}

func (w *world) call(ctx context.Context, kind string, do func() error) error {
	w.mu.Lock()
	w.bill.calls[kind]++
	w.mu.Unlock()
	if i, ok := ctx.Value(interceptorKey{}).(interceptor); ok {
		return i(kind, do)
	}
	return do()
}

// units returns how many units of a size some items take, at least one.
func units(size int, items ...platform.Item) int {
	total := 0
	for _, it := range items {
		total += len(it.PK) + len(it.SK) + len(it.Revision) + len(it.Body) + 30
	}
	return total/size + 1
}

type meteredTable struct {
	platform.Table
	w *world
}

func (t meteredTable) Get(ctx context.Context, keys ...platform.Key) (items []platform.Item, err error) {
	kind := "get items"
	if keys[0].SK == "HEAD" {
		kind = "get head"
	}
	err = t.w.call(ctx, kind, func() error { items, err = t.Table.Get(ctx, keys...); return err })
	t.w.charge(readUnit, max(len(keys), units(4096, items...)), 0)
	return items, err
}

func (t meteredTable) Glance(ctx context.Context, key platform.Key) (items []platform.Item, err error) {
	err = t.w.call(ctx, "glance", func() error { items, err = t.Table.Glance(ctx, key); return err })
	t.w.charge(readUnit/2, 1, 0)
	return items, err
}

func (t meteredTable) Query(ctx context.Context, q platform.Query) (items []platform.Item, err error) {
	err = t.w.call(ctx, "query", func() error { items, err = t.Table.Query(ctx, q); return err })
	t.w.charge(readUnit, units(4096, items...), 0)
	return items, err
}

func (t meteredTable) Write(ctx context.Context, writes ...platform.Write) error {
	it, kind := writes[0].Item, "write item"
	if it.SK == "HEAD" {
		kind = "write head"
	}
	if len(writes) > 1 || it.Due != (platform.Key{}) || it.Group != (platform.Key{}) || it.Parent != (platform.Key{}) {
		t.w.t.Errorf("a write of %s is a transaction or enters an index", it.SK)
	}
	t.w.charge(writeUnit, units(1024, it), 0)
	return t.w.call(ctx, kind, func() error { return t.Table.Write(ctx, writes...) })
}

type meteredBlobs struct {
	platform.Blobs
	w *world
}

func (b meteredBlobs) Put(ctx context.Context, name string, content io.ReadSeeker) error {
	b.w.charge(blobPut, 1, content.(*io.SectionReader).Size())
	return b.w.call(ctx, "put blob", func() error { return b.Blobs.Put(ctx, name, content) })
}

func (b meteredBlobs) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	b.w.charge(blobGet, 1, int64(len(p)))
	return b.w.call(ctx, "get blob", func() error { return b.Blobs.ReadAt(ctx, name, p, offset) })
}

func (b meteredBlobs) Open(ctx context.Context, name string) (content io.ReadCloser, err error) {
	err = b.w.call(ctx, "get blob", func() error { content, err = b.Blobs.Open(ctx, name); return err })
	b.w.charge(blobGet, 1, 0)
	return meteredContent{content, b.w}, err
}

func (b meteredBlobs) Delete(ctx context.Context, names ...string) error {
	return b.w.call(ctx, "delete blob", func() error { return b.Blobs.Delete(ctx, names...) })
}

type meteredContent struct {
	io.ReadCloser
	w *world
}

func (c meteredContent) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.w.charge(0, 0, int64(n))
	return n, err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// rowsOf returns delivered rows for the keys from first up to end, with every field set.
func rowsOf(first, end int, digest uint64) []ledger.Row {
	var rows []ledger.Row
	for i := first; i < end; i++ {
		rows = append(rows, ledger.Row{
			ID: record.ID{Key: fmt.Sprintf("%05d", i)}, State: ledger.Delivered, Digest: digest, Source: ^uint64(i), Mapping: 1 << 31, Shape: 7,
			Version: record.Version{
				Stamp: record.TimeStamp(start), At: start.UnixMicro() + 5, Came: int64(i%2) * start.UnixMicro(), Entry: store.FirstID(start), Seq: int64(i), Locked: true,
			},
			Nonce: fmt.Sprint("nonce", i%3), Generation: i % 5, TargetKey: fmt.Sprintf(`"crm-%d"`, i), Entry: "nonce0", At: start,
		})
	}
	return rows
}

func idsOf(rows []ledger.Row) []record.ID {
	ids := make([]record.ID, len(rows))
	for i := range rows {
		ids[i] = rows[i].ID
	}
	return ids
}

func unclear(rows ...ledger.Row) (out []ledger.Row) {
	for _, row := range rows {
		row.State, row.Unclear = ledger.Failed, true
		out = append(out, row)
	}
	return out
}

func (w *world) read(l *ledger.Ledger, rows []ledger.Row) *ledger.View {
	w.t.Helper()
	v, err := l.Read(w.t.Context(), idsOf(rows))
	check(w.t, err)
	return v
}

func (w *world) begin(l *ledger.Ledger, h ledger.Holder, rows []ledger.Row, o ledger.Options) *ledger.Turn {
	w.t.Helper()
	var v *ledger.View
	if len(rows) == 1 {
		v = l.Guess(w.t.Context(), rows[0].ID)
	}
	if v == nil {
		v = w.read(l, rows)
	}
	turn, err := v.Begin(w.t.Context(), h, slices.Clone(rows), o)
	check(w.t, err)
	return turn
}

// deliver is a turn that goes as intended.
func (w *world) deliver(l *ledger.Ledger, rows []ledger.Row) {
	w.t.Helper()
	turn := w.begin(l, w.holder(), rows, ledger.Options{})
	if count(turn.Granted) != len(rows) {
		w.t.Fatalf("%d of %d turns were granted", count(turn.Granted), len(rows))
	}
	check(w.t, turn.Settle(w.t.Context(), rows))
}

// expect checks what a new process reads.
func (w *world) expect(rows []ledger.Row, busy int) {
	w.t.Helper()
	v := w.read(w.open(), rows)
	equal(w.t, v.Rows, rows)
	equal(w.t, count(v.Busy), busy)
}

func (w *world) blobs() []string {
	names, err := w.store.Blobs.List(w.t.Context(), "ledger/", "", 1000)
	check(w.t, err)
	return names
}

func count(flags []bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}
