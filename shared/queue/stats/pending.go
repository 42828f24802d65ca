package stats

import (
	"context"
	"sync"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// pending sums the runs that have ended and are not folded in yet.
type pending struct {
	store *store.Store
	// quick limits it to the newest page of each partition, and behind is set if that left something out.
	quick, behind bool

	mu   sync.Mutex
	sums sums
}

func (p *pending) read(ctx context.Context, at *cursor) error {
	g := store.Parallel()
	for _, pk := range queue.EntryPartitions() {
		g.Go(func() error { return p.readPartition(ctx, pk, at.in(pk), dayOfEntry) })
	}
	for _, pk := range tallyShards.All() {
		g.Go(func() error { return p.readPartition(ctx, pk, "", dayOfTally) })
	}
	return g.Wait()
}

func (p *pending) readPartition(ctx context.Context, pk, after string, decode func(*platform.Item) (Day, error)) error {
	r := store.Range{Partitions: []string{pk}, After: after, Descending: true, Limit: 250}
	for {
		items, next, err := p.store.Items(ctx, r)
		if err != nil {
			return err
		}
		page := sums{}
		for i := range items {
			d, err := decode(&items[i])
			if err != nil {
				return err
			}
			if d.Runs > 0 {
				page.addRun(d)
			}
		}
		p.add(page, p.quick && next != "")
		if next == "" || p.quick {
			return nil
		}
		r = r.From(next)
	}
}

func (p *pending) add(page sums, behind bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behind = p.behind || behind
	for _, d := range page {
		p.sums.add(*d)
	}
}

// dayOfEntry has no runs if the entry has not ended, or is counted by its tally.
func dayOfEntry(item *platform.Item) (Day, error) {
	var e queue.Entry
	if err := store.Decode(item, &e); err != nil || !endedPromptly(&e) {
		return Day{}, err
	}
	return dayOf(&e), nil
}

func dayOfTally(item *platform.Item) (Day, error) {
	var t tally
	err := store.Decode(item, &t)
	return t.Day, err
}
