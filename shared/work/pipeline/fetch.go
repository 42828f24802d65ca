package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
)

// fetchConcurrency is how many records are asked of a source at once.
const fetchConcurrency = 8

// Fetch is the stage that reads records by their keys.
type Fetch struct{ *Pipeline }

// Apply implements Stage. A record that the source no longer has is skipped, also if its open failure has data.
func (f Fetch) Apply(items []*Item) error {
	wanted := those(items, func(it *Item) bool { return it.Wanted && it.Pending() })
	return f.Dispatcher.Call(wanted, 1, fetchConcurrency, func(ctx context.Context, items []*Item) error {
		it, readAt := items[0], f.Clock.Now()
		raw, err := f.get(ctx, it)
		if err != nil {
			return err
		}
		it.Wanted = false
		switch it.ReadAt(readAt, f.Entry); {
		case raw != nil:
			it.Raw, it.Form = raw, queue.Whole
		case it.sought == it.ID:
			it.Raw, it.Form = nil, queue.Whole
			it.Remove()
		default:
			it.Skip(Absent)
		}
		return nil
	})
}

// ReadAt notes that a run has read the item from its source at the given time.
func (it *Item) ReadAt(t time.Time, e *queue.Entry) {
	it.Fresh, it.Version = true, record.Version{Stamp: it.Version.Stamp, At: t.UnixMicro(), Entry: e.ID, Seq: it.Version.Seq, Locked: e.Exclusive}
}

// get asks the source for an item's record. It returns nil if the source has none.
func (p *Pipeline) get(ctx context.Context, it *Item) (json.RawMessage, error) {
	getter, ok := it.Source.(connector.Getter)
	if !ok {
		return nil, connector.Errorf(connector.Refused, "the source cannot read a single record")
	}
	raw, err := getter.Get(ctx, it.sourceKey())
	if raw == nil || err != nil || p.Job.Source.Key == nil {
		return raw, err
	}
	switch key := p.Transform.Identify(ctx, raw).ID.Key; {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case key == "":
		return nil, connector.Errorf(connector.Refused,
			"what `one` returns has no key, so it is not the record; if the record is inside it, say where with `record`")
	case key != it.sourceKey():
		return nil, connector.Errorf(connector.Refused, "`one` was asked for the key %q and returns the record %q; mend `one` or `key`", it.sourceKey(), key)
	}
	return raw, nil
}
